"""The dashboard: static files that the server hands to the browser."""
