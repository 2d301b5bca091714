"""A real server for a benchmark to drive."""

import contextlib
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import httpx


@contextlib.contextmanager
def served(*flags: str) -> Iterator[tuple[str, httpx.Client]]:
    """Its address, and a client for its API."""
    with served_from(*flags) as (_, url, api):
        yield url, api


@contextlib.contextmanager
def served_from(*flags: str) -> Iterator[tuple[Path, str, httpx.Client]]:
    """Its folder too."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "replayscope", "serve", "--port", "0", "--no-browser"]
        command += ["--dir", folder, *flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout is not None
                [url] = re.findall(r"http://\S+", server.stdout.readline())
                with httpx.Client(base_url=f"{url}/api", timeout=None, trust_env=False) as api:
                    yield Path(folder), url, api
            finally:
                server.terminate()
