"""The modules named by --import, which register users' own environments."""

import importlib
import importlib.util
import sys
from pathlib import Path

from .errors import describe_failure, refuse


def require_users_module(module: str) -> None:
    """Check that the module can be found, without running it."""
    if module.endswith(".py") or not all(part.isidentifier() for part in module.split(".")):
        raise refuse(
            "", f"--import takes a module's name, such as {Path(module).stem}, not a file's."
        )
    # Last on the path, so that the user's files shadow nothing.
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    if importlib.util.find_spec(module.partition(".")[0]) is None:
        raise refuse("", f"--import {module}: no such module is installed or in {here}.")


def import_users_module(module: str) -> None:
    require_users_module(module)
    try:
        importlib.import_module(module)
    except Exception as error:
        raise refuse("", f"--import {module} failed. {describe_failure(error)}") from error
