"""What every benchmark prints: where it ran, and Markdown tables."""

import os
import platform
from collections.abc import Iterable, Sequence
from importlib import metadata


def print_machine(packages: Iterable[str]) -> None:
    installed = {
        each.name.lower().replace("_", "-"): each.version for each in metadata.distributions()
    }
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    print(", ".join(f"{name} {installed.get(name, 'missing')}" for name in packages))


def print_table(title: str, rows: Iterable[Sequence[str]]) -> None:
    """The first row is the heading."""
    heading, *body = rows
    print(f"\n## {title}\n")
    for row in (heading, ["---"] + ["--:"] * (len(heading) - 1), *body):
        print(f"| {' | '.join(row)} |", flush=True)
