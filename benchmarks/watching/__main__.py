"""Races a served, watched run against the same run with no probe, and times the start-up."""

import argparse
import statistics
import time
from collections.abc import Iterator

from ..report import print_machine, print_table
from ..serving import served
from .twins import extra_times, race


def overhead(pairs: int, capacity: int, legs: int, leg_steps: int) -> Iterator[list[str]]:
    yield ["seed", "steps a second with no probe", "watched", "extra time"]
    races = (race(seed, capacity, legs, leg_steps) for seed in range(pairs))
    yield from extra_times(races, legs * leg_steps)


def start_up(trials: int) -> Iterator[list[str]]:
    yield ["from", "median, s", "slowest, s"]
    waits: dict[str, list[float]] = {"launch to an answer": [], "a new run to its first step": []}
    for _ in range(trials):
        launched = time.perf_counter()
        with served() as (_, api):
            api.get("health").raise_for_status()
            answered = time.perf_counter()
            run = api.post("runs", json={"preset": "cartpole"}).raise_for_status().json()["id"]
            api.post(f"runs/{run}/step", json={"steps": 1}).raise_for_status()
            waits["launch to an answer"].append(answered - launched)
            waits["a new run to its first step"].append(time.perf_counter() - answered)
    for label, seconds in waits.items():
        yield [label, f"{statistics.median(seconds):.2f}", f"{max(seconds):.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.watching", description=__doc__)
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--capacity", type=int, default=10**6)
    parser.add_argument("--legs", type=int, default=40)
    parser.add_argument("--leg-steps", type=int, default=10_000)
    given = parser.parse_args()
    print_machine(("numba", "torch", "gymnasium"))
    print_table(
        "The cost of watching", overhead(given.pairs, given.capacity, given.legs, given.leg_steps)
    )
    print("\nIn every pair, both runs ended with the same weights.")
    print_table("Start-up, with the kernels cached", start_up(given.pairs))


if __name__ == "__main__":
    main()
