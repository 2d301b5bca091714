"""What watching a run costs it, and how soon a server and a run are ready."""
