import io
import json
import resource
import zipfile

import numpy as np
import pytest

from live_server import QUICK
from replayscope_agent import checkpoint
from replayscope_agent.assembly import make_trainer
from replayscope_agent.config import merged, validate
from replayscope_agent.errors import SettingsError
from replayscope_agent.forking import forked
from replayscope_agent.observer import Observer
from replayscope_agent.reopening import reopen_episodes
from replayscope_agent.replay.inspection import Inspection

BITS = {"env": "replayscope/BitFlip-v0", "env_kwargs": {"bits": 5}}
BASE = merged(QUICK, {"total_steps": 200, "agent": {"exploration_steps": 100, "target_every": 7}})


def trainer_of(*changes):
    settings = BASE
    for each in changes:
        settings = merged(settings, each)
    return make_trainer(validate(settings), ["toy_envs"])


def advance(trainer, steps=None):
    trainer.finish_step()
    while trainer.steps < (steps or trainer.settings.total_steps):
        trainer.step()
    return trainer


def resumed(folder, *changes):
    trainer = trainer_of(*changes)
    closed = reopen_episodes(trainer, checkpoint.restore(trainer, folder).features)
    return trainer, closed


def outcome(trainer):
    view = Inspection(trainer.buffer)
    return (
        (trainer.weights_sha256(), trainer.updates, trainer.episodes, trainer.score),
        (view.evictions, view.replays.tolist(), np.nan_to_num(view.priorities).tolist()),
        {name: column.tolist() for name, column in trainer.journal.state().items()},
    )


class SavesAtEveryCall(Observer):
    harmless_reward = -np.inf

    def __init__(self, trainer, root, steps):
        self.trainer, self.root, self.steps, self.folders = trainer, root, steps, {}

    def save(self, *_):
        trainer = self.trainer
        moment = trainer.steps, trainer.updates, bool(trainer.unsettled), trainer.is_evaluating
        if trainer.steps in self.steps and moment not in self.folders:
            folder = self.folders[moment] = self.root / str(len(self.folders))
            folder.mkdir()
            checkpoint.save(trainer, folder, None)

    stored = updated = busy = save


@pytest.mark.parametrize(
    "settings",
    [
        {"buffer": {"kind": "per", "n_step": 3, "normalize": "buffer"}, "num_envs": 3},
        {"buffer": {"kind": "ring", "frame_stack": 2, "replace": False}},
        {"buffer": {"kind": "online"}},
        {"buffer": {"kind": "her"}, **BITS},
        {"buffer": {"kind": "her+per", "n_step": 2}, "num_envs": 2, **BITS},
        {"env": "Noise-v0"},
        {"env": "Counter-v0", "num_envs": 4},
        {"agent": {"hidden": [800, 800]}, "total_steps": 90},
    ],
)
def test_a_checkpoint_from_any_moment_of_a_step_ends_as_the_original_does(tmp_path, settings):
    rounds = {"eval_every": 40, "agent": {"gradient_steps": 2, "learning_rate_decay": 0.5}}
    original = trainer_of(rounds, settings)
    original.observer = saver = SavesAtEveryCall(original, tmp_path, (1, 80))
    wanted = outcome(advance(original))
    # After each of two steps, in each of two updates, between them, and in an evaluation.
    assert len(saver.folders) == 6
    for folder in saver.folders.values():
        trainer, closed = resumed(folder, rounds, settings)
        assert (closed, trainer.changes, outcome(advance(trainer))) == ([], [], wanted)


def test_schedules_and_live_changes_go_on_from_where_they_were(tmp_path):
    falling = {"agent": {"exploration_final": 0}}
    original = advance(trainer_of(falling), 30)
    original.steer({"buffer": {"beta": 0.1}})
    checkpoint.save(advance(original, 50), tmp_path, None)
    trainer, _ = resumed(tmp_path, original.settings.model_dump())
    assert (trainer.epsilon, trainer.beta) == (0.5, original.beta)
    assert trainer.changes == [(30, "buffer.beta", 0.1)]


def test_a_step_that_the_environment_failed_is_made_again(tmp_path):
    failing = trainer_of({"env": "Counter-v0", "env_kwargs": {"fail_at": 31}})
    with pytest.raises(OSError, match="went away"):
        advance(failing)
    checkpoint.save(failing, tmp_path, None)
    trainer, _ = resumed(tmp_path, {"env": "Counter-v0"})
    assert outcome(advance(trainer)) == outcome(advance(trainer_of({"env": "Counter-v0"})))


def test_an_episode_that_does_not_reproduce_is_closed_as_truncated(tmp_path):
    careless = {"env": "Windfall-v0", "env_kwargs": {"ignores_seed": True}, "num_envs": 2}
    checkpoint.save(advance(trainer_of(careless), 39), tmp_path, None)
    trainer, closed = resumed(tmp_path, careless)
    # The first environment had just ended its second episode.
    assert closed == [37]
    advance(trainer, 42)
    steps = trainer.buffer.get([35, 37, 39])
    assert (steps.truncated.tolist(), steps.obs[:, 1].tolist()) == ([False, True, False], [7, 8, 0])
    assert trainer.journal.entries(37)["truncated"]
    assert trainer.journal.episode_of(39).ids == range(39, 42, 2)


def test_an_episode_that_outlasts_the_time_for_replaying_is_closed(tmp_path):
    checkpoint.save(advance(trainer_of({"env": "Endless-v0"}), 30), tmp_path, None)
    trainer = trainer_of({"env": "Endless-v0"})
    assert reopen_episodes(trainer, checkpoint.restore(trainer, tmp_path).features, -1) == [29]


def test_a_checkpoint_that_cannot_be_opened_just_now_is_not_taken_for_damaged(tmp_path):
    checkpoint.save(advance(trainer_of(), 30), tmp_path, None)
    trainer, limits = trainer_of(), resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        with pytest.raises(checkpoint.UnopenableError, match="Too many open files"):
            checkpoint.restore(trainer, tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_fork_goes_on_with_its_own_settings(tmp_path):
    parent = advance(trainer_of({"agent": {"learning_rate_decay": 1}}))
    checkpoint.save(parent, tmp_path, None)
    changes = {
        "total_steps": 400,
        "buffer": {"kind": "ring", "n_step": 2},
        "agent": {"train_every": 1, "gradient_steps": 3, "batch_size": 4},
    }
    fork, _ = resumed(tmp_path, forked(parent.settings, changes, 200).model_dump())
    assert (fork.weights_sha256(), fork.learning_rate) == (parent.weights_sha256(), 5e-4)
    assert {(200, "buffer.kind", "ring"), (200, "total_steps", 400)} < set(fork.changes)
    assert len(fork.changes) == 6
    assert advance(fork, 210).updates == parent.updates + 30 == 125
    assert fork.updates_before(np.array([198, 200, 209])).tolist() == [94, 95, 122]
    assert fork.buffer.probabilities([170, 205]).tolist() == [1 / 50] * 2
    assert fork.buffer.get([170]).discount[0] in (0, np.float32(0.99**2))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"agent": {"hidden": [8]}}, "agent.hidden: A fork cannot"),
        ({"env_kwargs": {"bits": 3}}, "env_kwargs: A fork cannot"),
        ({"buffer": {"capacity": 99}}, "buffer.capacity: A fork cannot"),
        ({"total_steps": 50}, "at step 50"),
        ({"buffer": {"alhpa": 0}}, "Did you mean buffer.alpha"),
    ],
)
def test_what_a_fork_cannot_change_is_refused(changes, cause):
    with pytest.raises(SettingsError, match=cause):
        forked(validate(BASE), changes, 50)


def test_a_checkpoint_holds_no_pickle_and_any_damage_to_its_data_is_noticed(tmp_path):
    settings = {"buffer": {"kind": "her+per"}, **BITS}
    checkpoint.save(advance(trainer_of(settings), 63), tmp_path, None)
    for file in sorted(tmp_path.iterdir()):
        whole = file.read_bytes()
        with zipfile.ZipFile(file) as archive:
            members = {each: archive.read(each) for each in archive.infolist()}
        for member, content in members.items():
            if member.filename.endswith(".npy"):
                np.load(io.BytesIO(content), allow_pickle=False)
            else:
                json.loads(content.splitlines()[0] if "jsonl" in member.filename else content)
            damaged = bytearray(whole)
            damaged[whole.index(content, member.header_offset) + len(content) - 1] ^= 1
            file.write_bytes(damaged)
            with pytest.raises(checkpoint.DamagedError):
                checkpoint.restore(trainer_of(settings), tmp_path)
        file.write_bytes(whole)
