"""How many planted faults the checks find, and how many healthy buffers get a false alarm."""

import argparse
import importlib
import secrets
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from .report import print_machine, print_table

SUPPORT = Path(__file__).parents[1] / "tests" / "support"
HEALTHY = "healthy"


def corpus() -> list[Any]:
    sys.path.insert(0, str(SUPPORT))
    stored, learning = map(importlib.import_module, ("rollouts_corpus", "rollouts_learning"))
    return [
        # Cases of one task share their rollouts.
        *sorted(stored.PLANTED + stored.HEALTHY, key=lambda case: case.task),
        *(learning.PLANTED_DRAWING + learning.HEALTHY_DRAWING),
        *(learning.PLANTED_TRAINING + learning.HEALTHY_TRAINING),
    ]


def complaint_about(case: Any, seed: int) -> str | None:
    """A buffer counts as judged rightly only if it is in every way that it can be checked."""
    for way in ("whole", "sliced"):
        if hasattr(case, way) and (complaint := getattr(case, way)(seed)):
            return f"{way}: {complaint}"
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="how many (default: 3)")
    parser.add_argument("--first-seed", type=int, help="default: a random one")
    arguments = parser.parse_args()
    first = secrets.randbelow(10**6) if arguments.first_seed is None else arguments.first_seed
    print_machine(["gymnasium", "numpy", "stable-baselines3", "cpprb"])
    print(f"Seeds {first} to {first + arguments.seeds - 1}", flush=True)

    cases, tried, wrong = corpus(), Counter[str](), Counter[str]()
    for seed in range(first, first + arguments.seeds):
        for case in cases:
            kind = case.code or HEALTHY
            tried[kind] += 1
            if complaint := complaint_about(case, seed):
                wrong[kind] += 1
                print(f"Seed {seed}, {kind}: {case}, {complaint}", flush=True)

    healthy, alarms = tried.pop(HEALTHY), wrong.pop(HEALTHY, 0)
    rows = [(f"`{code}`", f"{tried[code] - wrong[code]:,}", f"{tried[code]:,}") for code in tried]
    print_table("Planted faults", [("code", "found", "planted"), *sorted(rows)])
    print(f"\nFaults found: {tried.total() - wrong.total():,} of {tried.total():,} planted")
    print(f"Healthy buffers with a false alarm: {alarms:,} of {healthy:,}")


if __name__ == "__main__":
    main()
