"""The Arcade Learning Environment's games, prepared as DQN papers prepare them."""

from typing import Any

import gymnasium
from gymnasium.wrappers import AtariPreprocessing

# The emulator's own limit of 108,000 frames, at four frames a step.
TIME_LIMIT = 27_000
_FRAME_SKIP = 4


def register_games() -> bool:
    """False if the emulator is not installed."""
    try:
        import ale_py  # noqa: F401
    except ModuleNotFoundError:
        return False
    return True


def names_a_game(env_id: str) -> bool:
    return env_id.upper().startswith("ALE/") or "NoFrameskip" in env_id


def is_game(env_id: str) -> bool:
    return gymnasium.spec(env_id).entry_point == "ale_py.env:AtariEnv"


def make_game(env_id: str, **arguments: Any) -> gymnasium.Env[Any, Any]:
    """Up to 30 no-ops at the start, then 84×84 grey frames, each the brighter of the last two."""
    if arguments.get("obs_type") == "ram":
        return gymnasium.make(env_id, **arguments)
    # The wrapper does the skipping, since it needs the frames in between.
    frame_skip = arguments.pop("frameskip", _FRAME_SKIP)
    colours = arguments.pop("obs_type", "grayscale")
    game = gymnasium.make(env_id, frameskip=1, obs_type=colours, **arguments)
    return AtariPreprocessing(game, frame_skip=frame_skip, grayscale_obs=colours == "grayscale")
