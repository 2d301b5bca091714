"""Times one study on one core and on two, in turns, from the command's start to its end."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time

import orjson

from .report import print_machine, print_table


def timed(study: list[str], cores: list[int]) -> tuple[float, list[list[float]]]:
    """The seconds, and each arm's scores."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "replayscope", "compare", *study]
        command += ["--dir", folder, "--json"]
        started = time.perf_counter()
        printed = subprocess.check_output(
            command, stderr=subprocess.DEVNULL, preexec_fn=lambda: os.sched_setaffinity(0, cores)
        )
        seconds = time.perf_counter() - started
    return seconds, [arm["scores"] for arm in orjson.loads(printed)["arms"]]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.studies", description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--steps", type=int, default=60_000)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        parser.error("it needs two cores")
    print_machine(("torch", "numba"))
    study = ["--preset", "cartpole", "--vary", "buffer.kind=ring,per", "--set", "device=cpu"]
    # Has Numba's kernels compiled, if they are not yet, before anything is timed.
    timed([*study, "--set", "total_steps=1100", "--seeds", "1"], cores)
    study += ["--set", f"total_steps={given.steps}", "--seeds", str(given.seeds)]
    rows, ratios = [["round", "one core, s", "two cores, s", "speed-up"]], []
    for number in range(1, given.rounds + 1):
        (one, scores), (two, same_scores) = timed(study, cores[:1]), timed(study, cores)
        if scores != same_scores:
            sys.exit("The scores on two cores differ from those on one.")
        ratios.append(one / two)
        rows.append([str(number), f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}×"])
    print_table(
        f"Ring against PER on CartPole: {2 * given.seeds} runs of {given.steps:,} steps", rows
    )
    print(f"\nThe median speed-up is {statistics.median(ratios):.2f}×, with the same scores.")


if __name__ == "__main__":
    main()
