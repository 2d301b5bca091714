"""From settings to a trainer that is ready to step."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from .buffers import make_buffer
from .config import RunSettings
from .envs.task import Task
from .users_modules import import_users_module

if TYPE_CHECKING:
    from .trainer import Trainer


def make_trainer(settings: RunSettings, imports: Iterable[str] = ()) -> "Trainer":
    """Raises SettingsError if the run cannot work. `imports` register users' environments."""
    for module in imports:
        import_users_module(module)
    task = Task(settings)
    buffer = make_buffer(settings, task)
    # Importing torch takes seconds, which a refusal should not wait for.
    from .trainer import Trainer

    return Trainer(settings, task, buffer)
