"""What an ended run leaves in its folder."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

if TYPE_CHECKING:
    from replayscope_agent.trainer import Trainer

    from .protocol import Progress, State

FORMAT_VERSION = 1
MOST_CHANGES = 500


def progress_of(trainer: "Trainer", *, with_weights: bool) -> "Progress":
    score, buffer = trainer.score, trainer.settings.buffer
    return {
        "step": trainer.steps,
        "updates": trainer.updates,
        "episodes": trainer.episodes,
        "evaluating": trainer.is_evaluating,
        "device": str(trainer.device),
        "epsilon": trainer.epsilon,
        "alpha": buffer.alpha if buffer.is_prioritized else None,
        "beta": trainer.beta,
        "learning_rate": trainer.learning_rate,
        "eval_return": score and score.mean_return,
        "success_rate": score and score.success_rate,
        "weights_sha256": trainer.weights_sha256() if with_weights else None,
        "changes": [
            {"step": step, "key": key, "value": value}
            for step, key, value in trainer.changes[-MOST_CHANGES:]
        ],
    }


def save_result(folder: Path, trainer: "Trainer", state: "State", error: str | None = None) -> None:
    from safetensors.torch import save

    weights = {
        name: value.cpu().clone()
        for name, value in trainer.learner.weights.network.state_dict().items()
    }
    metadata = {"format_version": str(FORMAT_VERSION)}
    (folder / "weights.safetensors").write_bytes(save(weights, metadata))
    record: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "id": folder.name,
        "name": trainer.settings.label,
        "state": state,
        "error": error,
        **progress_of(trainer, with_weights=True),
        "config": trainer.settings.model_dump(),
    }
    (folder / "run.json").write_bytes(orjson.dumps(record, option=orjson.OPT_INDENT_2))
