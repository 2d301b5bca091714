"""From drawn slots to transitions: n-step returns and frame stacks."""

from typing import NamedTuple

import numpy as np

from .episodes import NONE
from .native import Array, address, inlined, kernel, prefetch
from .ring import next_reference


class Outcomes(NamedTuple):
    """Rewards and terminations that replace the stored ones in the relabelled rows' windows."""

    relabelled: Array  # (rows,)
    reward: Array  # (rows, n)
    terminated: Array  # (rows, n)


STORED_OUTCOMES = Outcomes(
    np.zeros(0, np.bool_), np.zeros((0, 0), np.float32), np.zeros((0, 0), np.bool_)
)


@kernel
def identify(steps: Array, rows: Array, slots: Array, size: int, next_id: int, ids: Array) -> bool:
    """Fill in the slots' ids and start loading their rows. False if a slot is not filled."""
    pointer = next_id % len(steps)
    for row, slot in enumerate(slots):
        if not 0 <= slot < size:
            return False
        prefetch(address(steps, slot))
        prefetch(address(rows, slot))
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
def fold(
    steps: Array, slots: Array, oldest: int, n_step: int, gamma: float, counted: bool,
    relabelled: Array, new_reward: Array, new_terminated: Array,
    reward: Array, discount: Array, terminated: Array, truncated: Array, references: Array,
) -> None:  # fmt: skip
    """Fold each slot's window. `references` gets every obs stack, then every next_obs stack."""
    capacity, rows = len(steps), len(slots)
    stack = len(references) // (2 * rows)
    for row in range(rows):
        slot = slots[row]
        steps[slot]["draws"] += counted
        _stack(steps, slot, oldest, stack - 1, references, (row + 1) * stack - 1, stack)

        is_relabelled = len(relabelled) > 0 and relabelled[row]
        total, scale, ended = 0.0, 1.0, False
        for k in range(n_step):
            step = steps[slot]
            total += scale * (new_reward[row, k] if is_relabelled else step["reward"])
            scale *= gamma
            ended = new_terminated[row, k] if is_relabelled else step["terminated"]
            if ended or step["next"] == NONE or k == n_step - 1:
                break
            slot = step["next"] % capacity
        reward[row], discount[row] = total, 0.0 if ended else scale
        terminated[row], truncated[row] = ended, steps[slot]["truncated"]

        end = (rows + row + 1) * stack - 1
        references[end] = next_reference(steps[slot], capacity)
        _stack(steps, slot, oldest, stack - 1, references, end - 1, stack - 1)
