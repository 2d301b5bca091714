"""Where this user's servers are listening, so that a script can find one."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import platformdirs
import psutil

from .. import protocol

FORMAT_VERSION = 1


def _folder() -> Path:
    return platformdirs.user_state_path("replayscope") / "servers"


@contextlib.contextmanager
def announced(url: str, token: str | None) -> Iterator[None]:
    note, process = _folder() / f"{os.getpid()}.json", psutil.Process()
    content = {"format_version": FORMAT_VERSION, "url": url, "token": token}
    # A server is still of use without a home folder to write in.
    with contextlib.suppress(OSError):
        note.parent.mkdir(0o700, parents=True, exist_ok=True)
        note.touch(0o600)
        note.write_bytes(protocol.encode({**content, "started": process.create_time()}))
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            note.unlink()


def newest_server() -> tuple[str, str | None] | None:
    """Its address and its token. A killed server's note is passed over."""
    running = []
    for note in _folder().glob("*.json"):
        with contextlib.suppress(OSError, ValueError, KeyError, psutil.Error):
            server, process = protocol.decode(note.read_bytes()), psutil.Process(int(note.stem))
            is_same = abs(process.create_time() - server["started"]) < 2
            if is_same and process.status() != psutil.STATUS_ZOMBIE:
                running.append((server["started"], server["url"], server["token"]))
    return max(running, key=lambda server: server[0])[1:] if running else None
