"""Has many runs report to one server at once, and finds how many it keeps up with.

One machine cannot train so many. So one real run's reports are recorded, and each connection sends
them again at their own pace. The server has a core to itself, and all else shares another.
"""

import argparse
import asyncio
import contextlib
import math
import multiprocessing
import os
import secrets
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
import psutil
from websockets.asyncio.client import ClientConnection, connect

from replayscope import protocol
from replayscope.probe.mailbox import Mailbox
from replayscope.storage.folders import RunFolder
from replayscope.studies.training import train_to_the_end

from .report import print_machine, print_table
from .serving import served_from

RUN = {"preset": "cartpole", "total_steps": 10**9, "device": "cpu", "checkpoint_seconds": 0}
# Short of this, the page still looks live.
MOST_SECONDS_BEHIND = 1.0
_LISTING_SECONDS = 1.0  # as an open page asks


class Sent(NamedTuple):
    second: float
    step: int
    report: bytes


class Load(NamedTuple):
    seconds_behind: float  # the most that any run was, or infinite if the server lost one
    core_share: float
    listing_milliseconds: list[float]
    megabytes: float


class _Recorder(Mailbox):
    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.tape: list[Sent] = []
        self._seconds, self._started = seconds, 0.0

    def send(self, message: protocol.Message) -> None:
        self._started = self._started or time.monotonic()
        if (second := time.monotonic() - self._started) > self._seconds:
            self.give_up("Enough is recorded.")
        elif message["type"] == "report":
            self.tape.append(Sent(second, message["status"]["step"], protocol.encode(message)))


def record(steps_per_second: int, seconds: float) -> list[Sent]:
    with tempfile.TemporaryDirectory() as folder:
        config, link = {**RUN, "max_steps_per_second": steps_per_second}, _Recorder(seconds)
        if outcome := train_to_the_end(RunFolder(Path(folder)), config, [], link, lambda _: None):
            raise SystemExit(f"The run to record ended early: {outcome['error']}")
    return link.tape


def play(url: str, tape: list[Sent], runs: int, start: float) -> None:
    """Until the process is ended. The first report is sent at once, and the rest from `start`."""

    async def send(line: ClientConnection, offset: float) -> None:
        for each in tape[1:]:
            await asyncio.sleep(start + offset + each.second - time.monotonic())
            await line.send(each.report)

    async def report(offset: float) -> None:
        line = await connect(url, proxy=None, compression=None, ping_interval=None, max_queue=None)
        key = secrets.token_urlsafe()
        hello = protocol.Hello(type="hello", version=protocol.VERSION, key=key, source="remote")
        await line.send(protocol.encode(hello))
        await line.send(tape[0].report)
        await asyncio.gather(send(line, offset), line.wait_closed())

    async def report_all() -> None:
        await asyncio.gather(*(report(protocol.FRAME_SECONDS * run / runs) for run in range(runs)))

    asyncio.run(report_all())


def measure(tape: list[Sent], runs: int, server_core: int) -> Load:
    with served_from() as (root, url, api):
        server = psutil.Process(protocol.decode((root / "server.json").read_bytes())["pid"])
        for thread in server.threads():
            os.sched_setaffinity(thread.id, [server_core])
        start = time.monotonic() + 5 + runs / 20
        player = multiprocessing.get_context("spawn").Process(
            target=play, args=(f"ws{url[4:]}/api/probe", tape, runs, start)
        )
        with contextlib.ExitStack() as stack:
            player.start()
            stack.callback(player.join)
            stack.callback(player.kill)
            time.sleep(start - time.monotonic())
            return _watch(api, server, tape, runs, start)


def _watch(
    api: httpx.Client, server: psutil.Process, tape: list[Sent], runs: int, start: float
) -> Load:
    behind, milliseconds = 0.0, list[float]()
    server.cpu_percent()
    while not milliseconds or time.monotonic() < start + tape[-1].second - 2 * _LISTING_SECONDS:
        time.sleep(_LISTING_SECONDS)
        asked, listed = time.monotonic(), api.get("runs").raise_for_status().json()
        answered = time.monotonic()
        milliseconds.append(1_000 * (answered - asked))
        if [run["state"] for run in listed] != ["running"] * runs:
            behind = math.inf
            break
        # From when the first report that the list lacks was due, or else the last of all.
        step = min(run["step"] for run in listed)
        due = next((each.second for each in tape if each.step > step), tape[-1].second)
        behind = max(behind, answered - start - due)
    return Load(behind, server.cpu_percent() / 100, milliseconds, server.memory_info().rss / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reporting", description=__doc__)
    parser.add_argument("--runs", type=int, nargs="+", default=[8, 16, 32, 64, 128, 256])
    parser.add_argument(
        "--speeds", type=int, nargs="+", default=[0, 1_000], help="steps a second; 0 is flat out"
    )
    parser.add_argument("--seconds", type=float, default=20)
    given = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        parser.error("it needs two cores")
    os.sched_setaffinity(0, cores[1:])
    print_machine(("fastapi", "uvicorn", "websockets"))
    for speed in given.speeds:
        tape = record(speed, given.seconds)
        rows = [["runs", "behind, s", "of a core", "list of runs, ms", "slowest", "memory, MB"]]
        for runs in given.runs:
            load = measure(tape, runs, cores[0])
            waits = (f"{each:.0f}" for each in np.percentile(load.listing_milliseconds, [50, 100]))
            shares = f"{load.seconds_behind:.1f}", f"{load.core_share:.0%}"
            rows.append([str(runs), *shares, *waits, f"{load.megabytes:.0f}"])
            if load.seconds_behind > MOST_SECONDS_BEHIND:
                break
        seconds, kilobytes = tape[-1].second, sum(len(each.report) for each in tape) / 1_000
        print_table(
            f"Runs of {tape[-1].step / seconds:,.0f} steps a second, each sending "
            f"{len(tape) / seconds:.1f} reports and {kilobytes / seconds:,.0f} kB a second",
            rows,
        )


if __name__ == "__main__":
    main()
