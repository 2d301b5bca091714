"""Q-networks and the learners that fit them."""
