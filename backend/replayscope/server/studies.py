"""The public routes of studies."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException
from fastapi.concurrency import run_in_threadpool

from ..studies.store import Study, describe_study, list_studies
from .common import ERRORS, Json, TheSupervisor

router = APIRouter(prefix="/api/studies", responses=ERRORS)


async def _study(id: str, supervisor: TheSupervisor) -> dict[str, Any]:
    try:
        return await run_in_threadpool(describe_study, supervisor.catalogue.root, id)
    except KeyError:
        message = f"There is no study {id!r}. GET /api/studies lists them."
        raise HTTPException(404, message) from None


TheStudy = Annotated[dict[str, Any], Depends(_study)]


@router.get("", response_model=list[Study])
async def read_studies(supervisor: TheSupervisor) -> Json:
    """Newest first."""
    return Json(await run_in_threadpool(list_studies, supervisor.catalogue.root))


@router.get("/{id}", response_model=Study)
async def read_study(study: TheStudy) -> Json:
    return Json(study)
