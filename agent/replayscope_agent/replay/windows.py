"""From drawn slots to transitions: n-step returns and frame stacks."""

from typing import NamedTuple

import numpy as np

from .episodes import NONE
from .native import Array, address, inlined, kernel, prefetch
from .ring import copy_field, next_reference


class Outcomes(NamedTuple):
    """Rewards and terminations that replace the stored ones in the relabelled rows' windows."""

    relabelled: Array  # (rows,)
    reward: Array  # (rows, n)
    terminated: Array  # (rows, n)


@kernel
def identify(steps: Array, rows: Array, slots: Array, size: int, next_id: int, ids: Array) -> bool:
    """Fill in the slots' ids and start loading their rows. False if a slot is not filled."""
    pointer = next_id % len(steps)
    for row, slot in enumerate(slots):
        if not 0 <= slot < size:
            return False
        prefetch(address(steps, slot))
        prefetch(address(rows, slot))
        prefetch(address(rows, slot + 1) + rows.shape[1] // 2)
        ids[row] = next_id - pointer + slot - (len(steps) if slot >= pointer else 0)
    return True


@inlined
def _stack(
    steps: Array, slot: int, oldest: int, lead: int, out: Array, end: int, count: int
) -> None:
    """Write references to the `count` frames up to this step's own, ending at `out[end]`."""
    step = steps[slot]
    reference, index, previous = slot, step["index"], step["previous"]
    for place in range(end, end - count, -1):
        out[place] = reference
        if index == 0 or place == end - count + 1:
            continue
        index -= 1
        if previous >= oldest:
            reference = previous % len(steps)
            previous = steps[reference]["previous"]
        else:
            reference = ~(step["stream"] * lead + index % lead)


@kernel
def read(
    steps: Array, rows: Array, spares: Array, lead_in: Array, extents: Array, slots: Array,
    oldest: int, n_step: int, gamma: float, stack: int, counted: bool,
    outcomes: Outcomes | None,
    reward: Array, discount: Array, terminated: Array, truncated: Array,
    frames: Array, actions: Array,
) -> None:  # fmt: skip
    """Fill a batch's columns. It is one kernel because each call costs as much as a dozen rows.

    `frames` gets one field after another, each starting at its offset times the number of frames.
    """
    references = np.empty(2 * len(slots) * stack, np.int64)
    _fold(
        steps, slots, oldest, n_step, gamma, stack, counted, outcomes,
        reward, discount, terminated, truncated, references,
    )  # fmt: skip
    for field in range(len(extents) - 1):
        offset, width = extents[field, 0], extents[field, 1]
        out = frames[offset * len(references) :]
        copy_field(rows, spares, lead_in, references, offset, width, out)
    copy_field(rows, spares, lead_in, slots, extents[-1, 0], extents[-1, 1], actions)


@kernel
def _fold(
    steps: Array, slots: Array, oldest: int, n_step: int, gamma: float, stack: int, counted: bool,
    outcomes: Outcomes | None,
    reward: Array, discount: Array, terminated: Array, truncated: Array, references: Array,
) -> None:  # fmt: skip
    """Fold each slot's window. `references` gets every obs stack, then every next_obs stack."""
    capacity, rows = len(steps), len(slots)
    for row in range(rows):
        slot = slots[row]
        steps[slot]["draws"] += counted
        _stack(steps, slot, oldest, stack - 1, references, (row + 1) * stack - 1, stack)

        total, scale, ended = 0.0, 1.0, False
        for k in range(n_step):
            step = steps[slot]
            earned, ended = step["reward"], step["terminated"]
            if outcomes is not None and outcomes.relabelled[row]:
                earned, ended = outcomes.reward[row, k], outcomes.terminated[row, k]
            total += scale * earned
            scale *= gamma
            if ended or step["next"] == NONE or k == n_step - 1:
                break
            slot = step["next"] % capacity
        reward[row], discount[row] = total, 0.0 if ended else scale
        terminated[row], truncated[row] = ended, steps[slot]["truncated"]

        end = (rows + row + 1) * stack - 1
        references[end] = next_reference(steps[slot], capacity)
        _stack(steps, slot, oldest, stack - 1, references, end - 1, stack - 1)
