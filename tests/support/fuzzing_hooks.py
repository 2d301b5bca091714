"""Schemathesis hooks that aim its requests at a real run and study, and keep them affordable.

FUZZ_RUN and FUZZ_STUDY are their addresses. FUZZ_LAUNCHES is how many runs, forks and studies may
each start a process. Each answer is appended to answers.jsonl, in the working folder.
"""

import json
import os
import random
from collections import Counter
from pathlib import Path

import httpx
import schemathesis
from pydantic import ValidationError
from schemathesis.core import NOT_SET

from replayscope.server.routes import Steps
from replayscope.server.studies import NewStudy
from replayscope.studies.plan import make_plan
from replayscope_agent.config import merged, validate
from replayscope_agent.errors import SettingsError
from replayscope_agent.forking import forked

RUNS, _, RUN_ID = os.environ["FUZZ_RUN"].rpartition("/")
STUDIES, _, STUDY_ID = os.environ["FUZZ_STUDY"].rpartition("/")
MOST_LAUNCHES, MOST_STEPS, MOST_CAPACITY = int(os.environ["FUZZ_LAUNCHES"]), 5, 10_000
KNOWN = {"name": "loss", "transition_id": 20, "update": 5}

http = httpx.Client(timeout=180, trust_env=False)
settings_of_run = validate(http.get(f"{RUNS}/{RUN_ID}").json()["config"])
chance, launches = random.Random(0), Counter()


@schemathesis.hook
def before_call(ctx, case, kwargs):
    method, parameters = case.method.upper(), case.path_parameters or {}
    real_id = STUDY_ID if is_of_studies(case) else RUN_ID
    if "id" in parameters and method != "DELETE":
        parameters["id"] = real_id
    elif "id" in parameters:
        # Schemathesis learns ids from the answers, and the other routes still need what they name.
        parameters["id"] = f"{parameters['id']}-"
    for name in parameters:
        if name in KNOWN and chance.random() < 0.5:
            parameters[name] = KNOWN[name]
    action = case.path.rpartition("/")[2]
    if method == "PATCH" or action == "pause":
        # Both are refused once the run has been stopped, and a step resumes it.
        http.post(f"{RUNS}/{RUN_ID}/step")
    elif method == "POST" and action == "step":
        case.body = few_steps(case.body)
    elif method == "POST" and action in ("runs", "fork"):
        case.body = affordable(action, case.body)
        case.media_type = case.media_type or "application/json"
    elif method == "POST" and action == "studies":
        case.body = affordable_study(case.body)


def is_of_studies(case):
    return case.path.startswith("/api/studies")


def few_steps(body):
    try:
        return {"steps": min(Steps.model_validate(body).steps, MOST_STEPS)}
    except ValidationError:
        return body


def affordable(action, body):
    """A body that will be refused is left as it is."""
    given = {} if action == "fork" and body in (None, NOT_SET) else body
    if not isinstance(given, dict):
        return body
    try:
        wanted = validate(given) if action == "runs" else forked(settings_of_run, given, 0)
    except SettingsError:
        return body
    launches[action] += 1
    if launches[action] > MOST_LAUNCHES:
        # The server still reads all the rest, and starts nothing.
        return given | {"device": "none"}
    if action == "fork":
        return given
    smaller = {
        "num_envs": min(wanted.num_envs, 4),
        "buffer": {"capacity": min(wanted.buffer.capacity, MOST_CAPACITY)},
        "agent": {"hidden": [min(width, 32) for width in wanted.agent.hidden]},
    }
    return merged(given, smaller)


def affordable_study(body):
    """A body that will be refused is left as it is."""
    try:
        wanted = NewStudy.model_validate(body)
        make_plan(wanted.settings, wanted.vary, wanted.seeds)
    except (ValidationError, SettingsError):
        return body
    launches["studies"] += 1
    if launches["studies"] > MOST_LAUNCHES:
        return body | {"vary": wanted.vary | {"device": ["none"]}}
    return body | {"seeds": 1}


@schemathesis.hook
def after_call(ctx, case, response):
    answers = [(case.method.upper(), case.path, response.status_code)]
    if response.status_code == 201:
        kind, listing = ("studies", STUDIES) if is_of_studies(case) else ("runs", RUNS)
        deletion = http.delete(f"{listing}/{response.json()['id']}")
        answers.append(("DELETE", f"/api/{kind}/{{id}}", deletion.status_code))
    elif response.status_code == 200 and case.path == "/api/runs/{id}/start":
        http.post(f"{RUNS}/{RUN_ID}/pause")
    with Path("answers.jsonl").open("a") as log:
        log.writelines(f"{json.dumps(answer)}\n" for answer in answers)
