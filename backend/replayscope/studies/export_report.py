"""A study as one HTML file: the Compare tab's own panels, with their code and data inside."""

import base64
import html
import posixpath
import re
from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Any, get_args

from .. import protocol
from .comparison import MAIN_METRICS, arms_of_study, compare
from .comparison_curves import Axis, overlay

_ENTRY = "compare/report.js"
_STYLES = ("base", "panels", "tables", "runs", "compare/results", "compare/report")
_IMPORT = re.compile(r'^((?:import|\}) .*?from ")(\.[^"]+)(";)$', re.MULTILINE)


def report_html(root: Path, study: Mapping[str, Any], static: Path, plotly: Path) -> str:
    """`static` is the page's folder of that name, and `plotly` is Plotly's script."""
    comparison = compare(root, arms_of_study(root, study["id"]))
    comparison["metrics"] = [name for name in comparison["metrics"] if name in MAIN_METRICS]
    overlays = [
        overlay(root, comparison["arms"], metric, axis)
        for metric in comparison["metrics"] or MAIN_METRICS[:1]
        for axis in get_args(Axis)
    ]
    facts = {key: value for key, value in study.items() if key != "arms"}
    return Template(_text(static / "js/compare/report.template")).substitute(
        name=html.escape(study["name"]),
        verdict=html.escape(comparison["verdict"]),
        styles="".join(_text(static / f"styles/{name}.css") for name in _STYLES),
        data=_inline_json({"study": facts, "comparison": comparison, "overlays": overlays}),
        imports=_inline_json({"imports": _modules(static / "js")}),
        entry=_ENTRY,
        plotly=_text(plotly),
    )


def _text(path: Path) -> str:
    return path.read_text("utf-8")


def _inline_json(value: Any) -> str:
    """With no `<` in it, no name can end the script element that holds it."""
    return protocol.encode(value).decode().replace("<", "\\u003c")


def _modules(folder: Path) -> dict[str, str]:
    """The entry and all that it imports, as data addresses, which have no neighbours to import."""
    addresses: dict[str, str] = {}
    wanted = [_ENTRY]

    def by_full_name(found: re.Match[str]) -> str:
        wanted.append(posixpath.normpath(posixpath.join(posixpath.dirname(name), found[2])))
        return found[1] + wanted[-1] + found[3]

    while wanted:
        if (name := wanted.pop()) not in addresses:
            source = _IMPORT.sub(by_full_name, _text(folder / name)).encode()
            addresses[name] = f"data:text/javascript;base64,{base64.b64encode(source).decode()}"
    return addresses
