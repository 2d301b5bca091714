"""From settings to a trainer that is ready to step."""

import importlib
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from .buffers import make_buffer
from .config import RunSettings
from .envs.task import Task
from .errors import describe_failure, refuse

if TYPE_CHECKING:
    from .trainer import Trainer


def make_trainer(settings: RunSettings, imports: Iterable[str] = ()) -> "Trainer":
    """Raises SettingsError if the run cannot work. `imports` register users' environments."""
    for module in imports:
        _import_users_module(module)
    task = Task(settings)
    buffer = make_buffer(settings, task)
    # Importing torch takes seconds, which a refusal should not wait for.
    from .trainer import Trainer

    return Trainer(settings, task, buffer)


def _import_users_module(module: str) -> None:
    # Last on the path, so that the user's files shadow nothing.
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        importlib.import_module(module)
    except Exception as error:
        raise refuse("", f"--import {module} failed. {describe_failure(error)}") from error
