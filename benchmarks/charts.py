"""Times the charts of a very long stored run, beside SQLite with one row for each point."""

import argparse
import sqlite3
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

import numpy as np
from websockets.sync.client import connect

from replayscope.storage import database
from replayscope.storage.folders import RunFolder
from replayscope.storage.records import read_record, write_status
from replayscope.storage.series import SeriesWriter

from .report import print_machine, print_table
from .serving import served_from

_PART_POINTS = 100_000


def _fill(folder: RunFolder, rows: sqlite3.Connection, points: int) -> None:
    """Give a finished run one random loss for each of so many steps, and `rows` the same."""
    rng = np.random.default_rng(0)
    history = database.open_to_write(folder.history)
    writer = SeriesWriter(history, "loss", 0)
    rows.execute("CREATE TABLE loss (step INTEGER PRIMARY KEY, value REAL)")
    for first in range(1, points + 1, _PART_POINTS):
        steps = [*range(first, min(first + _PART_POINTS, points + 1))]
        values = rng.lognormal(size=len(steps)).tolist()
        writer.extend({"step": steps, "value": values})
        with history, rows:
            writer.write(history)
            rows.executemany("INSERT INTO loss VALUES (?, ?)", zip(steps, values, strict=True))
        writer.committed()
    database.close(history)
    record = read_record(folder)
    assert record is not None
    write_status(folder, {**record.status, "step": points, "updates": points})


def _milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return 1_000 * (time.perf_counter() - started)


def table(points: int, trials: int) -> Iterator[list[str]]:
    yield ["chart", "median, ms", "slowest, ms", "a row for each point, ms", "lead"]
    with served_from() as (root, url, api), closing(sqlite3.connect(root / "rows")) as rows:
        run = api.post("runs", json={"total_steps": 1}).raise_for_status().json()["id"]
        api.post(f"runs/{run}/step").raise_for_status()
        folder = RunFolder(root / run)
        _fill(folder, rows, points)

        def chart(bins: int, start: int, end: int) -> None:
            query = {"points": bins, "start": start, "end": end}
            assert api.get(f"runs/{run}/metrics/loss", params=query).json()["step"][-1] == end

        def grouped(bins: int, start: int, end: int) -> None:
            width = -(-(end - start + 1) // bins)
            query = "SELECT avg(value), min(value), max(value) FROM loss WHERE step BETWEEN ? AND ?"
            for first in range(start, end + 1, width):
                rows.execute(query, (first, min(first + width - 1, end))).fetchall()

        def first_frame() -> None:
            with connect(f"ws{url[4:]}/api/runs/{run}/stream", proxy=None, max_size=None) as stream:
                assert f"{points}]," in str(stream.recv())

        def cold_first_frame() -> float:
            # The server takes this for a change, and reads the history again.
            folder.history.touch()
            return _milliseconds(first_frame)

        whole, tenth = (1_000, 1, points), (1_000, points // 2, points // 2 + points // 10)
        fine = (10_000, 1, points)
        for label, measure, same in (
            ("the whole run, 1,000 bins", partial(_milliseconds, partial(chart, *whole)), whole),
            ("a tenth of it, 1,000 bins", partial(_milliseconds, partial(chart, *tenth)), tenth),
            ("the whole run, 10,000 bins", partial(_milliseconds, partial(chart, *fine)), fine),
            ("the page's first frame", cold_first_frame, whole),
        ):
            ours = [measure() for _ in range(trials)]
            peer = statistics.median(_milliseconds(partial(grouped, *same)) for _ in range(3))
            figures = (statistics.median(ours), max(ours), peer)
            yield [label, *(f"{each:,.0f}" for each in figures), f"{peer / figures[0]:.1f}×"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.charts", description=__doc__)
    parser.add_argument("--points", type=int, default=10**7)
    parser.add_argument("--trials", type=int, default=10)
    given = parser.parse_args()
    print_machine(("fastapi",))
    print_table(f"A loss curve of {given.points:,} points", table(given.points, given.trials))


if __name__ == "__main__":
    main()
