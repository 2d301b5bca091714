"""Starts a process for each run, and makes sure that each one ends."""

import asyncio
import contextlib
import secrets
import shutil
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

from replayscope_agent.config import RunSettings
from replayscope_agent.errors import Problem, SettingsError, refuse

from .. import protocol
from ..folders import new_run_folder
from ..protocol import Answer, Command, Launch, Refusal, Report, State
from .refusals import UnresponsiveError
from .run import LiveRun
from .side_process import SideProcess

START_UP_SECONDS = 180.0
WIND_DOWN_SECONDS = 4.0
PAINTING_SECONDS = 30.0
# An ended run can be inspected while its process lives, and that holds its whole buffer.
MOST_ENDED_PROCESSES = 4


class Worker:
    """One run's process, from its launch to its exit."""

    def __init__(
        self, settings: RunSettings, folder: Path, on_end: Callable[["Worker"], None]
    ) -> None:
        self._settings, self.folder, self._on_end = settings, folder, on_end
        self.key = secrets.token_urlsafe()
        self.run: LiveRun | None = None
        self._refusal: SettingsError | None = None
        self._answered = asyncio.Event()
        self._listening = asyncio.Lock()
        self._killed_as: State | None = None
        self._process: asyncio.subprocess.Process | None = None
        self._watcher: asyncio.Task[None] | None = None

    async def launch(self, probe_url: str, imports: list[str]) -> LiveRun:
        """Wait until the run can take its first step. Raises SettingsError if it never will."""
        launch: Launch = {
            "url": probe_url,
            "key": self.key,
            "folder": str(self.folder),
            "imports": imports,
            "settings": self._settings.model_dump(),
        }
        with (self.folder / "worker.log").open("wb") as log:
            # -P keeps the working folder's files from shadowing our modules.
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-u", "-m", "replayscope.worker"),
                stdin=asyncio.subprocess.PIPE,
                stdout=log,
                stderr=log,
            )
        self._watcher = asyncio.create_task(self._watch(self._process, protocol.encode(launch)))
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._answered.wait(), START_UP_SECONDS)
        if self.run is None:
            late = f"The run was not ready after {START_UP_SECONDS:g} s. Does its environment hang?"
            raise self._refusal or refuse("", late)
        return self.run

    async def listen(
        self,
        messages: AsyncIterator[Report | Refusal | Answer],
        send: Callable[[Command], Awaitable[None]],
    ) -> None:
        async with self._listening:
            async for message in messages:
                if message["type"] == "refusal":
                    problems = (Problem(**problem) for problem in message["problems"])
                    self._refusal = SettingsError(*problems)
                elif message["type"] == "answer":
                    assert self.run is not None
                    self.run.answered(message)
                elif self.run is None:
                    self.run = LiveRun(self.folder.name, self._settings, message, send)
                else:
                    self.run.receive(message)
                    if self.run.has_ended:
                        self._on_end(self)
                self._answered.set()

    async def _watch(self, process: asyncio.subprocess.Process, launch: bytes) -> None:
        await process.communicate(launch)
        # Its last words may still be on their way.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(WIND_DOWN_SECONDS), self._listening:
                pass
        if self.run is None:
            self._refusal = self._refusal or refuse("", self._cause_of_death(process.returncode))
            self._answered.set()
        elif self._killed_as:
            self.run.abandon(self._killed_as, "The trainer did not answer, so it was killed.")
        else:
            self.run.abandon("failed", self._cause_of_death(process.returncode))

    def _cause_of_death(self, code: int | None) -> str:
        if code is not None and code < 0:
            hint = " The machine may have run out of memory." if code == -9 else ""
            return f"The run's process was killed by signal {-code}.{hint}"
        lines: list[str] = []
        with contextlib.suppress(OSError):
            lines = (self.folder / "worker.log").read_text(errors="replace").strip().splitlines()
        return f"The run's process exited with code {code}. {''.join(lines[-1:])}".strip()

    def release(self) -> None:
        """Let go of a run that has ended. It has saved all that it will."""
        if self._process:
            with contextlib.suppress(ProcessLookupError):
                self._process.terminate()

    async def finish(self, state: State, patience: float = WIND_DOWN_SECONDS) -> None:
        """Wait for the process to exit, killing it and ending the run as `state` if it does not."""
        if self._process is None or self._watcher is None:
            return
        await asyncio.wait([self._watcher], timeout=patience)
        if self._process.returncode is None:
            self._killed_as = state
            with contextlib.suppress(ProcessLookupError):
                self._process.kill()
        await asyncio.wait([self._watcher])


class Supervisor:
    def __init__(self, root: Path, probe_url: str, imports: list[str]) -> None:
        self._root, self._probe_url, self._imports = root, probe_url, imports
        self._workers: dict[str, Worker] = {}
        self._ended: list[Worker] = []
        self.painter = SideProcess("replayscope.painter", *imports, patience=PAINTING_SECONDS)
        self.tutor = SideProcess("replayscope.lessons", patience=START_UP_SECONDS)

    @property
    def runs(self) -> list[LiveRun]:
        """Newest first."""
        return [worker.run for worker in reversed(self._workers.values()) if worker.run]

    @property
    def starting(self) -> int:
        return sum(worker.run is None for worker in self._workers.values())

    def find(self, run_id: str) -> LiveRun | None:
        worker = self._workers.get(run_id)
        return worker.run if worker else None

    def worker_with_key(self, key: str) -> Worker | None:
        return next((worker for worker in self._workers.values() if worker.key == key), None)

    async def create(self, settings: RunSettings) -> LiveRun:
        worker = Worker(settings, new_run_folder(self._root), self._note_end)
        self._workers[worker.folder.name] = worker
        try:
            return await worker.launch(self._probe_url, self._imports)
        except BaseException:
            await worker.finish("failed", patience=0)
            self._forget(worker)
            raise

    def _note_end(self, worker: Worker) -> None:
        self._ended.append(worker)
        if len(self._ended) > MOST_ENDED_PROCESSES:
            self._ended.pop(0).release()

    async def stop(self, run: LiveRun) -> None:
        worker = self._workers.get(run.id)
        if worker and not run.has_ended:
            try:
                await run.command("stop")
            except UnresponsiveError:
                await worker.finish("stopped", patience=0)

    async def delete(self, run: LiveRun) -> None:
        await self.stop(run)
        if worker := self._workers.get(run.id):
            worker.release()
            await worker.finish("stopped")
            self._forget(worker)
        run.is_deleted = True
        run.announce()

    def _forget(self, worker: Worker) -> None:
        self._workers.pop(worker.folder.name, None)
        self._ended = [each for each in self._ended if each is not worker]
        shutil.rmtree(worker.folder, ignore_errors=True)

    async def shut_down(self) -> None:
        """Workers save and exit when their sockets close. Wait for that, and kill the stuck."""
        endings = (worker.finish("interrupted") for worker in self._workers.values())
        await asyncio.gather(*endings, self.painter.close(), self.tutor.close())
