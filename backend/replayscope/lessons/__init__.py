"""The lessons of the Learn tab, each worked out by the real buffers and learner."""
