"""Run settings as the command line takes them: a TOML file, a preset and KEY=VALUE pairs."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from replayscope_agent.config import RunSettings, merged, presets, validate
from replayscope_agent.errors import refuse


def read_settings(file: Path | None, preset: str | None, assignments: Iterable[str]) -> RunSettings:
    given = _read_file(file) if file else {}
    if preset is not None:
        given["preset"] = preset
    for assignment in assignments:
        given = merged(given, _nested(assignment))
    return validate(given)


def _read_file(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        hint = f" For the preset, use --preset {file}." if str(file).lower() in presets() else ""
        raise refuse("", f"{file} cannot be read: {error.strerror}.{hint}") from error
    except UnicodeDecodeError as error:
        raise refuse("", f"{file} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise refuse("", f"{file} is not valid TOML: {error}.") from error


def _nested(assignment: str) -> dict[str, Any]:
    key, equals, text = assignment.partition("=")
    if not equals or not key.strip():
        raise refuse("", f"--set takes KEY=VALUE, such as buffer.kind=per, not {assignment!r}.")
    value = _value(text.strip())
    for part in reversed(key.split(".")):
        value = {part.strip(): value}
    return dict(value)


def _value(text: str) -> Any:
    # A Python-style False left as text would be true to an environment.
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
    # To TOML, nan and inf are numbers and 2026-01-01 is a date. Here they are words.
    is_plain = isinstance(value, str | int | float | list | dict) and not text.isalpha()
    return value if is_plain else text
