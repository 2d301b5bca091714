"""Races a served, watched run against the same run with no probe, and times the start-up."""

import argparse
import gc
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.connection import Connection, Listener
from typing import Any

import orjson
from websockets.sync.client import connect

from replayscope_agent.assembly import make_trainer
from replayscope_agent.config import merged, validate

from ..report import print_machine, print_table
from ..serving import served
from ..workloads import SMALL
from . import relay

# The first updates come before the timing starts.
WARM_UP_STEPS = 4_000


def train_unwatched(settings: dict[str, Any]) -> str:
    trainer = make_trainer(validate(settings), [relay.__name__])
    gc.freeze()  # as a worker does
    while not trainer.finished:
        trainer.step()
    return trainer.weights_sha256()


def watch(url: str) -> str:
    """Read every frame to the end of the run."""
    with connect(url, proxy=None, max_size=None) as stream:
        while (run := orjson.loads(stream.recv())["run"])["state"] != "finished":
            if run["error"]:
                raise RuntimeError(run["error"])
    return str(run["weights_sha256"])


def referee(twins: list["Connection[Any, Any]"], legs: int) -> list[list[float]]:
    """Each twin's time for each leg. They swap places every leg."""
    times: list[list[float]] = [[], []]
    for twin in twins:
        twin.recv()
    for leg in range(legs):
        for index in (leg % 2, 1 - leg % 2):
            twins[index].send("go")
            times[index].append(twins[index].recv())
    for twin in twins:
        twin.send("finish")
    return times


def pair(seed: int, capacity: int, legs: int, leg_steps: int) -> tuple[float, float]:
    """The seconds that the same steps took unwatched and watched."""

    def settings(listener: Listener) -> dict[str, Any]:
        untimed = capacity + WARM_UP_STEPS
        course = {"untimed_steps": untimed, "leg_steps": leg_steps, "legs": legs}
        changes = {
            "env": relay.ENV,
            "env_kwargs": {"referee": listener.address, **course},
            "seed": seed,
            "total_steps": untimed + legs * leg_steps + 1,
            "buffer": {"kind": "per", "capacity": capacity},
            "agent": {"learning_starts": capacity},
        }
        return merged(SMALL, changes)

    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
        ThreadPoolExecutor(1) as thread,
        Listener(f"{folder}/bare") as for_bare,
        Listener(f"{folder}/watched") as for_watched,
        served("--import", relay.__name__) as (url, api),
    ):
        bare_weights = process.submit(train_unwatched, settings(for_bare))
        run = api.post("runs", json=settings(for_watched)).raise_for_status().json()["id"]
        watched_weights = thread.submit(watch, f"ws{url[4:]}/api/runs/{run}/stream")
        api.post(f"runs/{run}/start").raise_for_status()
        with for_bare.accept() as bare, for_watched.accept() as watched:
            bare_times, watched_times = referee([bare, watched], legs)
        if bare_weights.result() != watched_weights.result():
            raise SystemExit("Watching changed the weights.")
    return sum(bare_times), sum(watched_times)


def overhead(pairs: int, capacity: int, legs: int, leg_steps: int) -> Iterator[list[str]]:
    yield ["seed", "steps a second with no probe", "watched", "extra time"]
    extras = []
    for seed in range(pairs):
        bare, watched = pair(seed, capacity, legs, leg_steps)
        extras.append(watched / bare - 1)
        speeds = (f"{legs * leg_steps / seconds:,.0f}" for seconds in (bare, watched))
        yield [str(seed), *speeds, f"{extras[-1]:.1%}"]
    yield ["median", "", "", f"{statistics.median(extras):.1%}"]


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
