"""A study as one table, with a row for every run, however it came out."""

import csv
import io
import json
from collections.abc import Iterator, Mapping
from typing import Any

from .verdict import arm_label

_OF_RUN = ("seed", "state", "score", "success_rate", "run_id", "error")


def results_csv(study: Mapping[str, Any]) -> str:
    rows = [
        {
            # In ASCII, since some spreadsheets guess another encoding for a file like this.
            "arm": arm_label(arm["settings"], " / "),
            **{key: arm["settings"].get(key) for key in study["vary"]},
            **{key: run[key] for key in _OF_RUN},
            **dict(_numbers(run["diagnostics"] or {}, "diagnostics")),
        }
        for arm in study["arms"]
        for run in arm["runs"]
    ]
    columns = [*dict.fromkeys(key for row in rows for key in row)]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(key)) for key in columns] for row in rows)
    return text.getvalue()


def _numbers(nested: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, float]]:
    for key, value in nested.items():
        if isinstance(value, Mapping):
            yield from _numbers(value, f"{prefix}.{key}")
        elif isinstance(value, int | float):
            yield f"{prefix}.{key}", value


def _cell(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else json.dumps(value)
    # A spreadsheet would run a cell that starts like a formula.
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
