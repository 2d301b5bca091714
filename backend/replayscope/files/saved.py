"""Our own saved buffers, opened without the code that they were made with."""

from pathlib import Path

import numpy as np

from replayscope_agent.replay import ReplayBuffer, archive
from replayscope_agent.replay.buffer import refill
from replayscope_agent.replay.inspection import Inspection

from ..stores.store import Array
from .opened import Opened
from .refusals import UnreadableFileError, require_memory


class _WithoutItsSampler(Inspection):
    states_chances = False

    def probabilities(self, slots: Array) -> Array:
        return np.full(len(slots), np.nan)


def open_saved(path: Path, data_bytes: int) -> Opened:
    with archive.opened(path) as saved:
        header = saved.header
        is_plug_in = header["sampler"]["settings"] is None
        sampler = None if is_plug_in else saved.make_sampler()
    if not header["size"]:
        raise UnreadableFileError("The buffer was empty when it was saved.")
    require_memory(data_bytes, header["size"])
    settings = {name: header[name] for name in ("n_step", "gamma", "frame_stack")}
    buffer = ReplayBuffer(header["capacity"], sampler=sampler, **settings)
    refill(buffer, path)

    notes = []
    if is_plug_in:
        notes.append(
            f"Its sampler {header['sampler']['class']!r} is a plug-in, whose chances are unknown."
        )
    if header["hindsight"]:
        notes.append(
            "Its compute_reward is not in the file, so rewards are not checked against it."
        )
    store = _WithoutItsSampler(buffer) if is_plug_in else Inspection(buffer)
    return Opened(store, "a saved ReplayBuffer", notes=notes, steps_go_by="ids")
