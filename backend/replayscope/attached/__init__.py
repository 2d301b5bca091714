"""Watches training that another program runs, and never gets in its way."""
