"""The buffer of a first tutorial: tuples in a list, stacked into arrays for each batch."""

import itertools
import random
from typing import Any

import numpy as np

from ..workloads import ALPHA, ARRIVALS, BETA, TD_ERRORS, Steps
from . import Subject


def _stacked(rows: list[Any]) -> list[Any]:
    return [np.array(column) for column in zip(*rows, strict=True)]


def uniform(steps: Steps) -> Subject:
    rows, ids = list(steps.rows()), itertools.count()

    def add(step: Any) -> None:
        rows[next(ids) % len(rows)] = step

    return Subject(lambda size: _stacked(random.choices(rows, k=size)), add, rows[:ARRIVALS])


def prioritized(steps: Steps) -> Subject:
    rows, masses = list(steps.rows()), (steps.priorities() ** ALPHA).tolist()
    ids, largest = itertools.count(), max(masses)

    def draw(size: int) -> Any:
        slots = random.choices(range(len(rows)), masses, k=size)
        weights = np.array([masses[slot] for slot in slots]) ** -BETA
        for slot, mass in zip(slots, (TD_ERRORS[size] ** ALPHA).tolist(), strict=True):
            masses[slot] = mass
        return _stacked([rows[slot] for slot in slots]), weights / weights.max()

    def add(step: Any) -> None:
        slot = next(ids) % len(rows)
        rows[slot], masses[slot] = step, largest

    return Subject(draw, add, rows[:ARRIVALS])
