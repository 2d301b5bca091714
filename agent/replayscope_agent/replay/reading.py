"""Copies the transitions at some slots out of the ring and into a batch."""

import math
from typing import Any

import numpy as np

from . import windows
from .batch import Batch
from .checks import BOOL, FLOAT32
from .hindsight import Relabelling
from .layout import Layout
from .native import BYTE, Array
from .ring import Ring


def read_batch(
    ring: Ring, n_step: int, gamma: float, ids: Array, slots: Array,
    probability: Array, weight: Array, relabelling: Relabelling | None, *, counted: bool,
) -> Batch[Array]:  # fmt: skip
    layout, count, stack = ring.layout, len(ids), ring.lead + 1
    assert layout is not None
    reward, discount = np.empty(count, FLOAT32), np.empty(count, FLOAT32)
    terminated, truncated = np.empty(count, BOOL), np.empty(count, BOOL)
    frames = np.empty(2 * count * stack * layout.frame_bytes, BYTE)
    actions = np.empty(count * layout.action.nbytes, BYTE)
    outcomes = relabelling.outcomes if relabelling else None
    windows.read(
        ring.steps, ring.rows, ring.spares, ring.lead_in, layout.extents, slots,
        ring.oldest, n_step, gamma, stack, counted, outcomes,
        reward, discount, terminated, truncated, frames, actions,
    )  # fmt: skip

    leading = (2, count) if stack == 1 else (2, count, stack)
    obs: Any
    next_obs: Any
    if layout.is_dict:
        obs, next_obs = _dict_observations(layout, frames, leading, relabelling)
    else:
        field = layout.obs[None]
        pair = np.ndarray(leading + field.shape, field.dtype, frames)
        obs, next_obs = pair[0], pair[1]
    action = np.ndarray((count, *layout.action.shape), layout.action.dtype, actions)
    relabelled = outcomes.relabelled if outcomes else np.zeros(count, BOOL)
    return Batch(
        ids, obs, action, reward, next_obs, terminated, truncated,
        discount, weight, probability, relabelled,
    )  # fmt: skip


def _dict_observations(
    layout: Layout, frames: Array, leading: tuple[int, ...], relabelling: Relabelling | None
) -> tuple[dict[Any, Array], dict[Any, Array]]:
    obs, next_obs, frame_count = {}, {}, math.prod(leading)
    for key, field in layout.obs.items():
        pair = np.ndarray(leading + field.shape, field.dtype, frames, field.offset * frame_count)
        if relabelling and key == "desired_goal":
            is_stacked = len(leading) > 2
            goals = relabelling.goals
            pair[:, relabelling.rows] = goals[:, None] if is_stacked else goals
        obs[key], next_obs[key] = pair[0], pair[1]
    return obs, next_obs
