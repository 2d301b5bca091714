"""What a full buffer takes, measured in a new process so that no freed memory is reused."""

import multiprocessing

import psutil

from .contenders import load
from .workloads import Frames


def atari_bytes(name: str, capacity: int) -> int:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_resident_growth, (name, capacity))


def _resident_growth(name: str, capacity: int) -> int:
    fill, process = load(name).atari, psutil.Process()
    # A tiny buffer comes first, so that the library's code is not counted.
    kept = [fill(Frames(100))]
    before = process.memory_info().rss
    kept.append(fill(Frames(capacity)))
    return int(process.memory_info().rss - before)
