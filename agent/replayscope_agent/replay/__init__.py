"""Experience replay on NumPy and Numba."""

from .batch import Batch
from .buffer import ReplayBuffer
from .hindsight import Hindsight
from .prioritized import Prioritized
from .samplers import Online, Sampler, Uniform

__all__ = ["Batch", "Hindsight", "Online", "Prioritized", "ReplayBuffer", "Sampler", "Uniform"]
