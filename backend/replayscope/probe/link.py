"""A probe's websocket to the server. A slow network never holds up the training thread."""

import contextlib
import queue
import socket
import sys
import threading
import time
from collections.abc import Callable
from select import select
from typing import Self

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from .. import protocol
from ..protocol import Answer, Command, Hello, Refusal, Report

# Short of the server's patience, so that a command it has refused is never obeyed after all.
_SHELF_LIFE_SECONDS = protocol.PATIENCE_SECONDS - 0.5
# NumPy lets go of the GIL for moments too short for the sender to take it, and each time the loop
# pays to wake the sender. Standing aside for one send costs far less.
_HAND_OVER_SECONDS = 0.002
_NEVER_STALE = ("pause", "stop")


class Link:
    def __init__(self, url: str, key: str, on_lost: Callable[[], None]) -> None:
        self._url, self._key, self._on_lost = url, key, on_lost
        self._inbox: queue.SimpleQueue[tuple[float, Command | None]] = queue.SimpleQueue()
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._sender = threading.Thread(target=self._send_all, daemon=True)
        self._queued = self._sent = 0
        self._all_sent = threading.Event()
        self._resources = contextlib.ExitStack()
        self.is_lost = False
        # Before this moment, the training loop has no reason to call the probe. Mail ends it.
        self.quiet_until = 0.0

    def __enter__(self) -> Self:
        self._socket = self._resources.enter_context(
            connect(self._url, proxy=None, compression=None, ping_interval=None)
        )
        self.send({"type": "hello", "version": protocol.VERSION, "key": self._key})
        self._sender.start()
        threading.Thread(target=self._receive_all, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._outbox.put(None)
        self._sender.join(protocol.PATIENCE_SECONDS)
        self._resources.close()

    @property
    def is_backed_up(self) -> bool:
        """While this holds, the probe skips its routine reports, which bounds the queue."""
        return self._sent < self._queued

    @property
    def has_mail(self) -> bool:
        return not self._inbox.empty()

    def be_quiet(self, until: float) -> None:
        self.quiet_until = until
        # Looked at afterwards, so that mail arriving just now is not missed.
        if self.has_mail:
            self.quiet_until = 0.0

    def send(self, message: Hello | Refusal | Report | Answer) -> None:
        encoded, is_idle = protocol.encode(message), not self.is_backed_up
        if is_idle and self._send_without_waiting(encoded):
            return
        self._all_sent.clear()
        self._queued += 1
        self._outbox.put(encoded)
        if is_idle:
            self._all_sent.wait(_HAND_OVER_SECONDS)

    def _send_without_waiting(self, message: bytes) -> bool:
        """False if the socket may lack room. Waking the sender costs more than a send does."""
        raw = self._socket.socket
        with contextlib.suppress(ConnectionClosed, OSError, ValueError):
            # Linux calls a socket writable only while a third of its buffer is free.
            room = raw.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF) // 8
            if sys.platform == "linux" and len(message) < room and select([], [raw], [], 0)[1]:
                self._socket.send(message)
                return True
        return False

    def receive(self, timeout: float | None) -> list[Command]:
        """Every command that has come, waiting for the first unless the link is lost."""
        mail = []
        with contextlib.suppress(queue.Empty):
            mail.append(self._inbox.get(timeout=timeout))
            while True:
                mail.append(self._inbox.get_nowait())
        stale_before = time.monotonic() - _SHELF_LIFE_SECONDS
        return [
            command
            for arrived, command in mail
            if command and (arrived > stale_before or command["action"] in _NEVER_STALE)
        ]

    def _send_all(self) -> None:
        with contextlib.suppress(ConnectionClosed):
            while (message := self._outbox.get()) is not None:
                self._socket.send(message)
                self._sent += 1
                if not self.is_backed_up:
                    self._all_sent.set()

    def _receive_all(self) -> None:
        with contextlib.suppress(ConnectionClosed):
            for message in self._socket:
                self._deliver(protocol.decode(message))
        self.give_up()

    def _deliver(self, command: Command | None) -> None:
        self._inbox.put((time.monotonic(), command))
        self.quiet_until = 0.0

    def give_up(self) -> None:
        """Have the training loop wind down. Safe to call from a signal handler."""
        self.is_lost = True
        self._deliver(None)
        self._on_lost()
