"""The corpus: healthy buffers, and buffers with one planted fault each."""

from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

import rollouts_layouts as layouts
from replayscope.probe.checks import check_all
from rollouts import TASKS, by_hand, vectorised

_CHANGES = {
    "no truncations": lambda columns: layouts.without(columns, "truncated"),
    "no streams": lambda columns: layouts.without(columns, "stream"),
    "no next_obs": lambda columns: layouts.without(columns, "next_obs"),
    "whole episodes": layouts.whole_episodes,
    "last step first": layouts.last_step_first,
    "in blocks": layouts.in_blocks,
    "shuffled": layouts.shuffled,
    "saved as it lay": layouts.saved_as_it_lay,
    "two precisions": layouts.two_precisions,
    "rounded once": layouts.rounded_once,
    "folded": layouts.folded,
    "folded without flush": layouts.folded_without_flush,
    "future copies": layouts.with_hindsight_copies,
    "future copies at once": partial(layouts.with_hindsight_copies, at_once=True),
    "final copies": partial(layouts.with_hindsight_copies, strategy="final"),
    "flattened": layouts.flattened,
}
_VECTOR_LOOPS = (
    *("skips resets", "uses final_obs", "uses final_obs if truncated"),
    *("stores every step", "ignores final_obs"),
)


class Case(NamedTuple):
    task: str
    loop: str | None
    layout: tuple[str, ...]
    code: str | None = None

    def __str__(self):
        return ", ".join(filter(None, [self.task, self.loop, *self.layout]))

    def columns(self, seed):
        play = vectorised if self.loop in _VECTOR_LOOPS else by_hand
        columns = play(self.task, seed, self.loop)
        for change in self.layout:
            columns = columns if change == "wrapped" else _CHANGES[change](columns)
        return columns

    def complaint(self, seed):
        """What the checks got wrong about it, if anything."""
        columns = self.columns(seed)
        store = (layouts.as_wrapped_ring if "wrapped" in self.layout else layouts.as_file)(columns)
        return self.judge(check_all(store), columns["faulty"])

    def judge(self, findings, is_faulty):
        found = {each["code"]: each["ids"] for each in findings if each["severity"] != "advice"}
        if [*found] != ([self.code] if self.code else []):
            return f"found {[*found]}"
        if self.code and not (found[self.code] and is_faulty[found[self.code]].all()):
            return f"gave {np.sum(~is_faulty[found[self.code]])} wrong ids"
        return None


def _cases(tasks, loops, layouts, code=None, *, unrecorded=True):
    """Each with truncations recorded and, unless told otherwise, also without."""
    endings = [(), ("no truncations",)] if unrecorded else [()]
    tasks = tasks.split() if isinstance(tasks, str) else tasks
    return [
        Case(task, loop, (*filter(None, layout.split(" + ")), *ending), code)
        for task, loop, layout, ending in product(tasks, loops, layouts, endings)
    ]


_BOTH = ["", "wrapped"]
_MIXED = [*_BOTH, "no streams"]
_SOME = "cartpole-30 pendulum mountaincar frozenlake cliffwalking taxi"
_CONTINUOUS = "cartpole-30 pendulum mountaincar"
_REORDERED = ["shuffled", "last step first", "folded", "folded without flush", "saved as it lay"]
_COPIES = ["future copies", "future copies at once", "final copies"]

HEALTHY = [
    *_cases(TASKS, [None], [*_BOTH, "no next_obs", *_REORDERED]),
    *_cases(_CONTINUOUS, [None], ["two precisions", "rounded once"]),
    *_cases("bitflip", [None], [*_COPIES, *(f"{each} + flattened" for each in _COPIES)]),
    *_cases(_SOME, ["resets by hand", "trains in rounds"], [""]),
    *_cases(
        f"{_SOME} blackjack bitflip",
        ["skips resets", "uses final_obs", "uses final_obs if truncated"],
        [*_MIXED, "whole episodes + no streams"],
    ),
    *_cases(_SOME, ["uses final_obs"], ["in blocks + no streams", "saved as it lay"]),
    # These never reach a limit, and the next_obs of a termination is never used.
    *_cases("cartpole blackjack", ["ignores final_obs"], _MIXED),
]

_LIMITED = f"{_SOME} cartpole-trained acrobot lunarlander bitflip"
PLANTED = [
    *_cases(_LIMITED, ["ignores final_obs"], _MIXED, "reset-as-next-obs"),
    *_cases(_SOME, ["resets before storing"], [""], "reset-as-next-obs"),
    *_cases("pixels", ["resets before storing"], [""], "reset-as-next-obs", unrecorded=False),
    *_cases(f"{_LIMITED} blackjack", ["stores every step"], _MIXED, "autoreset-step"),
    *_cases(
        "cartpole pendulum frozenlake", ["ignores reset's obs"], [""], "autoreset-step",
        unrecorded=False,
    ),
    *_cases(f"{_LIMITED} pixels", ["done as terminated"], [*_BOTH, "no next_obs"], "timeout-as-terminal"),
    *_cases(f"{_SOME} bitflip pixels", ["reused array"], _BOTH, "aliased-obs"),
    *_cases("bitflip", ["reused part"], _BOTH, "aliased-obs"),
    *_cases(f"{_CONTINUOUS} pixels", ["keeps references"], [""], "aliased-obs"),
    *_cases(_SOME, ["stale obs", "swaps arguments", "drops steps", "glitches"], [""], "broken-chain"),
    *_cases(_CONTINUOUS, ["scales obs alone"], _BOTH, "broken-chain"),
    *_cases("cartpole pendulum taxi", ["divides by zero"], [""], "non-finite"),
    *_cases("pendulum mountaincar", ["sensor drops out"], _BOTH, "non-finite"),
    *_cases("bitflip", ["shapes rewards", "rewards the old goal"], ["wrapped"], "goal-reward-mismatch"),
]  # fmt: skip
