"""The info dicts that hindsight keeps: copied on the way in, and written as JSON."""

import base64
import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

Info = Mapping[str, Any]

_UNCHANGING = frozenset({bool, int, float, str, np.bool_, np.float32, np.float64})


def copy_info(info: Info | None) -> dict[str, Any]:
    if info is None:
        return {}
    if type(info) is dict and _UNCHANGING.issuperset(map(type, info.values())):
        return info.copy()
    if not isinstance(info, Mapping):
        raise ValueError(f"info must be a dict, not {type(info).__name__}")
    try:
        return {key: copy.deepcopy(value) for key, value in info.items()}
    except (TypeError, RuntimeError) as error:
        raise ValueError(f"info holds something that cannot be copied: {error}") from error


def copy_infos(infos: Sequence[Info | None] | None, count: int) -> list[dict[str, Any]]:
    if infos is None:
        return [{} for _ in range(count)]
    if not isinstance(infos, Sequence | np.ndarray) or len(infos) != count:
        raise ValueError(f"info must be a list of {count} dicts, one a row")
    return [copy_info(info) for info in infos]


def to_json(value: Any) -> Any:
    """Whatever JSON has no exact form for becomes an object with one key, which names its type."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufU":
        kind = "array" if isinstance(value, np.ndarray) else "scalar"
        return {kind: [value.dtype.str, value.shape, base64.b64encode(value.tobytes()).decode()]}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, list):
        return [to_json(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": to_json(list(value))}
    if isinstance(value, Mapping):
        return {"dict": [[to_json(key), to_json(item)] for key, item in value.items()]}
    raise ValueError(
        f"an info holds a {type(value).__name__}, which cannot be saved without pickle; "
        "keep infos to numbers, text, arrays, lists and dicts"
    )


def from_json(value: Any) -> Any:
    match value:
        case list():
            return [from_json(item) for item in value]
        case {"dict": pairs}:
            return dict(from_json(pairs))
        case {"tuple": items}:
            return tuple(from_json(items))
        case {"float": text}:
            return float(text)
        case {"array": [dtype, shape, data]}:
            return np.frombuffer(base64.b64decode(data), dtype).reshape(shape).copy()
        case {"scalar": [dtype, _, data]}:
            return np.frombuffer(base64.b64decode(data), dtype)[0]
    return value
