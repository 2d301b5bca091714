"""How smooth the dashboard is beside a run that is training at full speed."""
