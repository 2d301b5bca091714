"""Replayscope: replay buffers, and a debugger that shows what is in them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from replayscope_agent.replay import (
        Batch,
        Hindsight,
        Online,
        Prioritized,
        ReplayBuffer,
        Sampler,
        Uniform,
    )

__all__ = ["Batch", "Hindsight", "Online", "Prioritized", "ReplayBuffer", "Sampler", "Uniform"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the server and the command line start without Numba.
    if name in __all__:
        return getattr(import_module("replayscope_agent.replay"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
