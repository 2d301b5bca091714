"""Gymnasium environments as the trainer needs them."""

import gymnasium

gymnasium.register("replayscope/BitFlip-v0", f"{__name__}.bit_flip:BitFlip")
