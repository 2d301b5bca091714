"""Runs on disk: a folder, a lock and an SQLite history for each."""
