"""Replay buffers, the DQN agent and its training loop. Private: import from `replayscope`."""
