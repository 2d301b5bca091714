"""Which episode each stored step belongs to, worked out from the buffer when someone asks."""

from typing import Any

import numpy as np

from replayscope_agent.journal import Episode

from ..probe.checks.chain import chain_of
from ..probe.checks.trace import Tracer
from ..probe.observations import Array, parts_of
from ..stores.store import Store

_STEPS_AT_ONCE = 2**17
# Unrecorded endings are looked for only in frames that are quick to compare.
_MOST_COMPARED_BYTES = 1_024
# More breaks than this are a fault or a shuffle, and not endings.
_MOST_BREAKS_SHARE = 0.25
_STEPS_TO_TELL_TURNS = 1_024


class EpisodeIndex:
    """Episodes are numbered from the oldest that it has seen."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._episodes, self._indexes = np.zeros((2, store.capacity), np.int64)
        self._told_turns_from = 0
        self._start_over(1)

    def _start_over(self, turns: int) -> None:
        self._turns = turns  # how many unlabelled environments store their steps in turn
        self._newest: dict[int, int] = {}  # each stream's last id
        self._known = self._count = self._compared = self._breaks = 0

    def _tell_turns(self) -> None:
        store = self._store
        if self._told_turns_from < (steps := min(store.size, _STEPS_TO_TELL_TURNS)):
            self._told_turns_from, tracer = steps, Tracer(store)
            tracer.has_goals = False
            trace = tracer.read(store.added - steps, store.added)
            if (turns := chain_of(trace, has_next_obs=tracer.has_next_obs).stride) != self._turns:
                self._start_over(turns)

    def entries(self, ids: Any) -> dict[str, Any]:
        store, slots = self._store, ids % self._store.capacity
        return {
            "episode": self.episode_numbers(ids),
            "index": self._indexes[slots],
            "action": store.actions[slots],
            "reward": store.rewards[slots],
            "terminated": store.terminated[slots],
            "truncated": store.truncated[slots],
        }

    def episode_numbers(self, ids: Any) -> Any:
        self._tell_turns()
        store = self._store
        for start in range(max(self._known, store.added - store.size), store.added, _STEPS_AT_ONCE):
            self._extend(np.arange(start, min(start + _STEPS_AT_ONCE, store.added)))
        return self._episodes[ids % store.capacity]

    def episode_of(self, step_id: int) -> Episode | None:
        store, newest = self._store, self._store.added - 1
        if not newest - store.size < step_id <= newest:
            return None
        number = int(self.episode_numbers(step_id))
        slots = np.flatnonzero(self._episodes[: store.size] == number)
        ids: Any = np.sort(newest - (newest - slots) % store.capacity)
        return Episode(number, 0, ids, int(self._indexes[ids[0] % store.capacity]))

    def _extend(self, ids: Array) -> None:
        store, self._known = self._store, int(ids[-1]) + 1
        streams = store.streams[ids % store.capacity] * np.int64(self._turns) + ids % self._turns
        order = streams.argsort(kind="stable")
        ids, streams = ids[order], streams[order]
        heads = np.flatnonzero(np.diff(streams, prepend=streams[0] - 1))
        previous = np.roll(ids, 1)
        previous[heads] = [self._newest.get(stream, -1) for stream in streams[heads].tolist()]
        self._newest |= zip(streams[heads - 1].tolist(), ids[heads - 1].tolist(), strict=True)

        slots, before = ids % store.capacity, previous % store.capacity
        starts = previous < store.added - store.size
        starts |= store.terminated[before] | store.truncated[before]
        starts |= self._unrecorded_endings(before, slots, ~starts)
        numbers = self._episodes[before]
        numbers[starts] = self._count + ids[starts].argsort().argsort()
        self._count += int(starts.sum())
        firsts = np.where(starts, 0, self._indexes[before] + 1)

        # Each step counts on from the start of its episode, or of its stream's new steps.
        places = np.arange(len(ids))
        anchors = np.where(starts, places, 0)
        anchors[heads] = heads
        anchors = np.maximum.accumulate(anchors)
        self._episodes[slots] = numbers[anchors]
        self._indexes[slots] = firsts[anchors] + places - anchors

    def _unrecorded_endings(self, before: Array, slots: Array, is_inside: Array) -> Any:
        store = self._store
        frame_bytes = sum(part.nbytes for part in parts_of(store.frames(slots[:1])).values())
        if frame_bytes > _MOST_COMPARED_BYTES or store.truncated[: store.size].any():
            return False
        reached, following = parts_of(store.next_frames(before)), parts_of(store.frames(slots))
        breaks = np.zeros(len(slots), np.bool_)
        for key, part in following.items():
            is_close = np.isclose(reached[key].reshape(part.shape), part, equal_nan=True)
            breaks |= is_inside & ~is_close.reshape(len(slots), -1).all(axis=1)
        self._compared, self._breaks = self._compared + len(slots), self._breaks + breaks.sum()
        return breaks & (self._breaks <= _MOST_BREAKS_SHARE * self._compared)
