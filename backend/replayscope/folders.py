"""Where runs are kept: one folder each, named by the run's id."""

import secrets
import tempfile
from pathlib import Path

import platformdirs

from replayscope_agent.errors import refuse


def usable_root(wanted: Path | None) -> Path:
    root = (wanted or platformdirs.user_data_path("replayscope")).expanduser().resolve()
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError as error:
        message = f"Runs cannot be saved in {root} ({error.strerror}). Choose another --dir."
        raise refuse("", message) from error
    return root


def new_run_folder(root: Path) -> Path:
    folder = root / secrets.token_hex(5)
    folder.mkdir(parents=True)
    return folder
