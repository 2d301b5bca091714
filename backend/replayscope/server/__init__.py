"""The FastAPI server: supervises runs and fans their reports out to viewers."""
