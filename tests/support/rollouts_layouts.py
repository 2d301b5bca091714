"""The ways in which people order and change a rollout's rows before they store them."""

import numpy as np

from replayscope_agent.envs.bit_flip import BitFlip
from rollouts import each, stacked, taken


def without(columns, *roles):
    return {role: columns[role] for role in columns if role not in roles}


def episodes_of(columns):
    """The rows of each episode, in the order in which they ended."""
    episodes, ended = [], columns["terminated"] | columns["truncated"]
    for stream in np.unique(columns["stream"]):
        rows = np.flatnonzero(columns["stream"] == stream)
        episodes += np.split(rows, np.flatnonzero(ended[rows]) + 1)[:-1]
    return sorted(episodes, key=lambda rows: rows[-1])


def whole_episodes(columns):
    return taken(columns, np.concatenate(episodes_of(columns)))


def last_step_first(columns):
    return taken(columns, np.concatenate([rows[::-1] for rows in episodes_of(columns)]))


def in_blocks(columns):
    """Each environment hands over 32 steps at a time."""
    streams = columns["stream"]
    return taken(
        columns, np.lexsort((streams, np.arange(len(streams)) // (32 * (max(streams) + 1))))
    )


def shuffled(columns):
    return taken(columns, np.random.default_rng(0).permutation(len(columns["reward"])))


def saved_as_it_lay(columns):
    """A wrapped ring's arrays, with the newest steps in front of the oldest."""
    count = len(columns["reward"])
    return taken(columns, np.roll(np.arange(count), count // 9 * 3))


def two_precisions(columns):
    exact = {role: columns[role].astype(np.float64) / 3 for role in ("obs", "next_obs")}
    return columns | exact | {"next_obs": exact["next_obs"].astype(np.float32)}


def rounded_once(columns):
    return columns | {"next_obs": columns["next_obs"].astype(np.float16).astype(np.float32)}


def folded(columns, *, flushes=True):
    """Three-step transitions. An episode's last two are shorter, or else are never stored."""
    episodes = episodes_of(columns)
    firsts = np.concatenate([rows if flushes else rows[:-2] for rows in episodes])
    lasts = [
        np.append(rows[2:], rows[-1:].repeat(min(2, len(rows)) * flushes)) for rows in episodes
    ]
    ends = taken(columns, np.concatenate(lasts))
    return taken(columns, firsts) | {r: ends[r] for r in ("next_obs", "terminated", "truncated")}


def folded_without_flush(columns):
    return folded(columns, flushes=False)


def as_d4rl_pairs_them(columns):
    """Each next_obs is the following obs, and truncated steps, which have none, are left out."""
    paired = columns | {"next_obs": np.roll(columns["obs"], -1, axis=0)}
    return without(taken(paired, np.flatnonzero(~columns["truncated"][:-1])), "truncated")


def with_hindsight_copies(columns, strategy="future", *, at_once=False):
    """As the HER paper stores them: after each episode or, `at_once`, after each step."""
    rng, parts, task = np.random.default_rng(0), [], BitFlip()
    for rows in episodes_of(columns):
        copied = rows.repeat(4) if strategy == "future" else rows
        sources = rng.integers(copied, rows[-1] + 1) if strategy == "future" else [rows[-1]]
        copies = taken(columns, copied)
        goals = columns["next_obs"]["achieved_goal"][sources] + 0 * copies["obs"]["desired_goal"]
        for role in ("obs", "next_obs"):
            copies[role] = copies[role] | {"desired_goal": goals}
        reached = task.compute_terminated(copies["next_obs"]["achieved_goal"], goals, None)
        copies |= {"reward": reached - 1.0, "terminated": reached}
        both = stacked([taken(columns, rows), copies], np.concatenate)
        order = np.argsort(np.append(rows, copied), kind="stable")
        parts.append(taken(both, order) if at_once else both)
    return stacked(parts, np.concatenate)


def flattened(columns):
    def flat(obs):
        return np.hstack([*each(obs, np.float32).values()])

    return columns | {role: flat(columns[role]) for role in ("obs", "next_obs")}
