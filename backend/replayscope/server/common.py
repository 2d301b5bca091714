"""What the routes share: finding the supervisor and the run, and answering in strict JSON."""

from typing import Annotated, Any, NotRequired

from fastapi import Depends, HTTPException, Response
from starlette.requests import HTTPConnection
from typing_extensions import TypedDict

from .. import protocol
from .run import LiveRun
from .supervisor import Supervisor

MOST_COUNT = 10**12  # of steps, updates or transitions


class Error(TypedDict):
    detail: str
    errors: NotRequired[list[protocol.FieldProblem]]


class Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return protocol.encode(content)


async def _supervisor(connection: HTTPConnection) -> Supervisor:
    supervisor: Supervisor = connection.app.state.supervisor
    return supervisor


TheSupervisor = Annotated[Supervisor, Depends(_supervisor)]


async def _run(id: str, supervisor: TheSupervisor) -> LiveRun:
    if run := supervisor.find(id):
        return run
    raise HTTPException(404, f"There is no run {id!r}. GET /api/runs lists them.")


TheRun = Annotated[LiveRun, Depends(_run)]
