"""The replay buffers, beside their peers."""
