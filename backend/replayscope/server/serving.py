"""Runs the server until Ctrl-C."""

import asyncio
import contextlib
import errno
import ipaddress
import socket
import sys
import threading
import webbrowser
from pathlib import Path

import uvicorn

from replayscope_agent.config import validate
from replayscope_agent.errors import SettingsError, refuse

from .app import create_app
from .refusals import ConflictError
from .supervisor import WIND_DOWN_SECONDS, Supervisor

DEMO = {"preset": "cartpole", "name": "CartPole demo", "max_steps_per_second": 500}
_MOST_MESSAGE_BYTES = 256 * 2**20


def run_server(
    host: str, port: int, root: Path, imports: list[str], *, demo: bool, open_browser: bool
) -> None:
    listener = _listen(host, port)
    address = ipaddress.ip_address(listener.getsockname()[0])
    if not address.is_loopback:
        print(f"Warning: anyone who can reach {host} can control these runs.", file=sys.stderr)
    if address.is_unspecified:
        address = ipaddress.ip_address("::1" if address.version == 6 else "127.0.0.1")
    authority = f"[{address}]" if address.version == 6 else str(address)
    authority += f":{listener.getsockname()[1]}"

    supervisor = Supervisor(root, f"ws://{authority}/api/probe", imports)
    config = uvicorn.Config(
        create_app(supervisor),
        log_level="warning",
        ws_max_size=_MOST_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        # A trainer stuck in native code answers no ping, and is still not gone.
        ws_ping_interval=None,
        timeout_graceful_shutdown=int(WIND_DOWN_SECONDS) + 1,
    )
    # The socket is already listening, so a browser that comes early only waits.
    print(f"Replayscope is at http://{authority}  (Ctrl-C stops it)", flush=True)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=[f"http://{authority}"], daemon=True).start()

    async def serve() -> None:
        async with asyncio.TaskGroup() as tasks:
            server = uvicorn.Server(config)
            if demo:
                tasks.create_task(_start_demo(supervisor, server))
            await server.serve([listener])

    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(serve())


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            message = (
                f"Port {port} is in use. Stop what is using it, or choose another with --port."
            )
        else:
            message = f"Cannot listen on {host}:{port} ({error.strerror}). Change --host or --port."
        raise refuse("", message) from error
    # Accepted sockets inherit this. Without it, small replies wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _start_demo(supervisor: Supervisor, server: uvicorn.Server) -> None:
    print("Preparing a CartPole run. The first one also compiles the buffer's kernels.", flush=True)
    try:
        run = await supervisor.create(validate(DEMO))
        await run.command("start")
    except (SettingsError, ConflictError) as error:
        if not server.should_exit:
            print(f"The demo could not start. {error}", file=sys.stderr)
    else:
        print(f"Run {run.id} is training.", flush=True)
