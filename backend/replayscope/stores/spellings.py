"""The names that columns of transitions go by, in files and on other people's buffers."""

import re
from collections.abc import Iterable

_SPELLINGS = {
    "obs": "observations observation obs obses states state s obs1 obs_t",
    "action": "actions action acts act a",
    "reward": "rewards reward rews rew r",
    "next_obs": "next_observations next_observation next_obs next_obses next_states next_state "
    "obs_next obs2 obs_tp1 observations_next new_obs new_state new_states",
    "terminated": "terminals terminal terminations termination terminated terminateds is_terminal",
    # Either kind of ending, where truncations are recorded beside it.
    "done": "dones done d",
    "truncated": "timeouts timeout truncations truncation truncated truncateds truncs",
    "stream": "stream streams env_id env_ids",
    "priority": "priorities priority",
    "probability": "probabilities probability",
}
_ROLE_OF = {
    name.replace("_", ""): role for role, names in _SPELLINGS.items() for name in names.split()
}


class ColumnError(ValueError):
    """A column is missing, ambiguous or of the wrong shape. The message names it."""


def role_of(name: str) -> str | None:
    plain = re.sub(r"_(buf|buffer|memory)$", "", name.strip().casefold())
    return _ROLE_OF.get(re.sub(r"[\s_-]", "", plain))


def by_role(names: Iterable[str]) -> dict[str, str]:
    """Each role's name. There is a terminated or a done, and there may be both."""
    names, found = list(names), dict[str, str]()
    for name in names:
        if (role := role_of(name)) and found.setdefault(role, name) != name:
            raise ColumnError(
                f"Both {found[role]!r} and {name!r} could be the {_usual(role)}. Keep one of them."
            )
    for role in ("obs", "action", "reward", "done" if "done" in found else "terminated"):
        if role not in found:
            others = ", ".join(_SPELLINGS[role].split()[1:3] + ["dones"] * (role == "terminated"))
            raise ColumnError(
                f"There is no column {_usual(role)!r} (or {others}). "
                f"It has {', '.join(map(repr, names[:20])) or 'none'}."
            )
    return found


def _usual(role: str) -> str:
    return _SPELLINGS[role].split()[0]
