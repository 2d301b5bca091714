"""What probes, the server and viewers say to each other, and the one encoder for it."""

from typing import Any, Literal, NotRequired

import orjson
from typing_extensions import TypedDict

VERSION = 1
FRAME_SECONDS = 0.1
# A command that a trainer has not taken up by then is answered with a 409.
PATIENCE_SECONDS = 5.0

State = Literal["created", "running", "paused", "stopped", "finished", "failed", "interrupted"]
ENDED: frozenset[State] = frozenset({"stopped", "finished", "failed", "interrupted"})
Action = Literal["start", "pause", "step", "stop", "pace"]
Number = float | None  # null stands for NaN and the infinities too


def encode(message: Any) -> bytes:
    """Strict JSON. NumPy arrays may stand wherever a list is declared."""
    return orjson.dumps(message, option=orjson.OPT_SERIALIZE_NUMPY, default=_as_list)


def _as_list(array: Any) -> Any:
    # orjson leaves strided and 0-d arrays to us.
    return array.tolist()


def decode(text: str | bytes) -> Any:
    return orjson.loads(text)


class Progress(TypedDict):
    step: int
    updates: int
    episodes: int
    evaluating: bool
    device: str
    epsilon: Number
    beta: Number
    eval_return: Number
    success_rate: Number
    weights_sha256: str | None


class Status(Progress):
    state: State
    error: str | None
    steps_per_second: float


class Run(Status):
    id: str
    name: str
    created_at: str
    config: dict[str, Any]


class Histogram(TypedDict):
    """Counts between log-spaced edges. The first also holds zeros and the `unseen`."""

    edges: list[float]
    counts: list[int]
    unseen: int
    source: Literal["priority", "td_error"]


class Bins(TypedDict):
    """Bin i covers the slots from edges[i] up to edges[i + 1], with means over the filled ones."""

    edges: list[int]
    filled: list[int]
    priority: list[Number]
    age: list[Number]
    reward: list[Number]
    replays: list[Number]


class BufferSummary(TypedDict):
    capacity: int
    size: int
    pointer: int
    added: int
    priorities: Histogram
    bins: Bins


class Row(TypedDict):
    id: int
    slot: int
    obs: Any
    action: Any
    reward: Number
    next_obs: Any
    terminated: bool
    truncated: bool
    discount: Number
    q: Number
    target: Number
    td_error: Number
    probability: Number
    weight: Number
    age: int
    relabelled: bool


class TrainedBatch(TypedDict):
    update: int
    step: int
    loss: Number
    rows: list[Row]


class BatchColumns(TypedDict):
    """A batch as a probe sends it. The server makes the rows, off the training thread."""

    update: int
    step: int
    loss: Number
    columns: dict[str, Any]


class Points(TypedDict):
    step: list[int]
    value: list[Number]


class Curve(TypedDict):
    """A metric in bins. Each `step` is the last one in its bin."""

    step: list[int]
    mean: list[Number]
    min: list[Number]
    max: list[Number]
    worst_update: NotRequired[list[int]]


class FieldProblem(TypedDict):
    field: str
    message: str


class Hello(TypedDict):
    type: Literal["hello"]
    version: int
    key: str


class Refusal(TypedDict):
    type: Literal["refusal"]
    problems: list[FieldProblem]


class Report(TypedDict):
    type: Literal["report"]
    status: Status
    buffer: BufferSummary
    batch: BatchColumns | None  # null if it has not changed
    points: dict[str, Points]
    taken: list[int]  # commands that the trainer has seen
    done: list[int]  # commands that have had their whole effect


class Command(TypedDict):
    id: int
    action: Action
    amount: float  # steps to take, or steps a second


class Frame(TypedDict):
    """`metrics` replaces whatever the viewer holds from step `metrics_from` on."""

    type: Literal["frame"]
    run: Run
    buffer: BufferSummary
    batch: TrainedBatch | None
    metrics: dict[str, Curve]
    metrics_from: int


class Launch(TypedDict):
    """What a worker process reads from its standard input."""

    url: str
    key: str
    folder: str
    imports: list[str]
    settings: dict[str, Any]
