"""The server that `attach` starts when there is none. It outlives the script, until it is idle."""

import os
import socket
import sys

from replayscope_agent.errors import SettingsError

from ..storage.folders import usable_root
from .serving import Access, run_server

USUAL_PORT, IDLE_SECONDS = 8000, 1_800.0


def _free_port() -> int:
    try:
        socket.create_server(("127.0.0.1", USUAL_PORT)).close()
    except OSError:
        return 0
    return USUAL_PORT


if __name__ == "__main__":
    access = Access("127.0.0.1", _free_port(), os.environ.get("REPLAYSCOPE_TOKEN") or None, [])
    try:
        run_server(access, usable_root(None), [], open_browser=False, idle_seconds=IDLE_SECONDS)
    except SettingsError as error:
        sys.exit(str(error))
