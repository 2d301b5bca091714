"""Schemathesis hooks that aim its requests at a real run and keep them affordable.

FUZZ_RUN is the run's address. FUZZ_LAUNCHES is how many runs, and how many forks, may start a
process. Each answer is appended to answers.jsonl, in the working folder.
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
from replayscope_agent.config import merged, validate
from replayscope_agent.errors import SettingsError
from replayscope_agent.forking import forked

RUNS, _, RUN_ID = os.environ["FUZZ_RUN"].rpartition("/")
MOST_LAUNCHES, MOST_STEPS, MOST_CAPACITY = int(os.environ["FUZZ_LAUNCHES"]), 5, 10_000
KNOWN = {"name": "loss", "transition_id": 20, "update": 5}

http = httpx.Client(timeout=180, trust_env=False)
settings_of_run = validate(http.get(f"{RUNS}/{RUN_ID}").json()["config"])
chance, launches = random.Random(0), Counter()


@schemathesis.hook
def before_call(ctx, case, kwargs):
    method, parameters = case.method.upper(), case.path_parameters or {}
    if "id" in parameters and method != "DELETE":
        parameters["id"] = RUN_ID
    elif parameters.get("id") == RUN_ID:
        # Schemathesis learns the id from the answers, and the other routes still need the run.
        parameters["id"] = "0" * len(RUN_ID)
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


@schemathesis.hook
def after_call(ctx, case, response):
    answers = [(case.method.upper(), case.path, response.status_code)]
    if response.status_code == 201:
        deletion = http.delete(f"{RUNS}/{response.json()['id']}")
        answers.append(("DELETE", "/api/runs/{id}", deletion.status_code))
    elif response.status_code == 200 and case.path.endswith("/start"):
        http.post(f"{RUNS}/{RUN_ID}/pause")
    with Path("answers.jsonl").open("a") as log:
        log.writelines(f"{json.dumps(answer)}\n" for answer in answers)
