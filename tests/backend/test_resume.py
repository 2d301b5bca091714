"""Checkpoints, resumed runs and forks, through a real server."""

import numpy as np
import pytest
from safetensors.numpy import load_file

from live_server import strict_json, wait_for
from replayscope_agent.config import merged
from watching import Watched

BITS = {"env": "replayscope/BitFlip-v0", "env_kwargs": {"bits": 6}}
COURSE = {"total_steps": 300, "eval_every": 100, "agent": {"exploration_steps": 200}}
TRAINING_METRICS = ("loss", "episode_return", "eval_return")


def points_of(alone):
    return [
        *(("loss", update.step, update.loss) for update in alone.updates),
        *((name, *point) for name in TRAINING_METRICS[1:] for point in alone.points[name].items()),
    ]


@pytest.mark.parametrize(
    "settings",
    [
        {"buffer": {"kind": "ring", "n_step": 3}, "num_envs": 2},
        {"buffer": {"kind": "per"}},
        {"buffer": {"kind": "online"}},
        {"buffer": {"kind": "her"}, **BITS},
        {"buffer": {"kind": "her+per"}, **BITS},
    ],
    ids=lambda settings: settings["buffer"]["kind"],
)
def test_a_run_killed_after_a_checkpoint_ends_as_one_never_interrupted(server, settings):
    settings = merged(COURSE, settings)
    alone, run = Watched(300, **settings), server.create(**settings)
    # The step after which an episode is open, with another step of it stored.
    saved_at = next(n for n in range(120, 300) if alone.trainer.journal.entries(n)["index"] > 1)
    run.step(saved_at)
    assert run.post("checkpoint")["checkpoint_step"] == saved_at
    run.step(100)
    with run.stream() as socket:
        run.process.kill()
        killed = run.reach("failed")
        assert (killed["step"], killed["checkpoint_step"]) == (saved_at + 100, saved_at)
        run.post("start")
        shown = []
        for frame in map(strict_json, socket):
            shown = [step for step in shown if step < frame["metrics_from"]]
            shown += frame["metrics"]["loss"]["step"]
            if frame["run"]["state"] == "finished":
                break
    finished = run.get()
    assert finished["weights_sha256"] == alone.trainer.weights_sha256()
    assert (finished["error"], finished["changes"]) == (None, [])
    assert run.points(*TRAINING_METRICS) == points_of(alone)
    assert shown == [update.step for update in alone.updates]
    gauged = [step for _, step, _ in run.points("size")]
    assert gauged == sorted(set(gauged))
    assert run.get("batches/1")["loss"] == alone.updates[0].loss
    assert "Fork it" in run.post("start", status=409)["detail"]


def test_a_stop_in_the_middle_of_an_update_resumes_exactly(server):
    run = server.create(**COURSE, pause_when={"loss_above": 1e-9})
    assert run.step(99)["paused_by"]["update"] == 1
    run.patch(pause_when={"loss_above": 0})
    stopped = run.post("stop")
    assert stopped["checkpoint_step"] == stopped["step"] == 12
    assert run.post("checkpoint") == stopped
    assert run.step(999)["weights_sha256"] == Watched(300, **COURSE).trainer.weights_sha256()


def test_the_timer_saves_a_paused_run_once_and_a_later_change_outlasts_a_kill(server):
    run = server.create(checkpoint_seconds=0.05)
    run.step(30)
    wait_for(lambda: run.get()["checkpoint_step"] == 30 and not run.get()["saving"])
    saved = sorted(run.folder.glob("checkpoint-*"))
    run.post("checkpoint")
    assert sorted(run.folder.glob("checkpoint-*")) == saved
    run.patch(checkpoint_seconds=0)
    run.step(10)
    run.patch(buffer={"alpha": 0.1})
    run.process.kill()
    run.reach("failed")
    resumed = run.step(1)
    assert (resumed["step"], resumed["alpha"]) == (31, 0.1)
    assert {"step": 30, "key": "buffer.alpha", "value": 0.1} in resumed["changes"]


def test_an_environment_that_does_not_reproduce_has_its_episode_closed_with_a_note(server):
    run = server.create(env="Windfall-v0", env_kwargs={"ignores_seed": True})
    run.step(25)
    run.post("stop")
    run.step(2)
    assert run.finding("episode-closed")["ids"] == [24]
    closed, following = run.get("transitions/24"), run.get("transitions/25")
    assert (closed["truncated"], closed["terminated"], following["index"]) == (True, False, 0)


def test_a_fork_asks_what_if_and_leaves_its_parent_alone(server):
    parent = server.create(**COURSE, name="base")
    at_fork = parent.step(150)
    fork = parent.fork(buffer={"alpha": 0})
    born = fork.get()
    assert (born["state"], born["name"], born["step"]) == ("created", "base · fork", 150)
    assert born["forked_from"] == {"id": parent.id, "step": 150}
    assert born["changes"] == [{"step": 150, "key": "buffer.alpha", "value": 0}]
    assert born["weights_sha256"] == at_fork["weights_sha256"]
    assert fork.get("metrics/loss") == parent.get("metrics/loss")
    assert fork.get("batches/3") == parent.get("batches/3")

    assert parent.step(999)["weights_sha256"] == Watched(300, **COURSE).trainer.weights_sha256()
    assert "more than that" in parent.post("fork", status=422)["detail"]
    assert "carried over" in parent.post("fork", {"agent": {"hidden": [4]}}, 422)["detail"]
    assert (
        "HER relabels"
        in parent.post("fork", {"total_steps": 400, "buffer": {"kind": "her"}}, 422)["detail"]
    )
    assert len(server.run_folders) == 2
    longer = parent.fork(total_steps=320, buffer={"kind": "ring"}, agent={"batch_size": 4})
    assert longer.step(99)["step"] == 320
    assert len(longer.get("batches/latest")["rows"]) == 4
    assert longer.get("transitions/299")["id"] == 299

    server.call("DELETE", parent.path, status=204)
    steered = Watched(150, **COURSE)
    steered.trainer.steer({"buffer": {"alpha": 0}})
    steered.step(150)
    assert fork.step(999)["weights_sha256"] == steered.trainer.weights_sha256()


def test_a_run_whose_loss_became_nan_has_a_finding_and_forks_from_before_it(server):
    nan = server.create(env="Windfall-v0", env_kwargs={"pays_at": 41, "pays": "nan"})
    nan.step(999)
    assert nan.finding("non-finite")["ids"] == [40]
    assert nan.fork().finding("non-finite")["ids"] == [40]
    assert nan.step(999)["state"] == "paused"
    finding = nan.finding("non-finite")
    assert (finding["severity"], finding["ids"]) == ("error", [40])
    assert "loss became nan" in finding["message"]

    for rate in (1e-5, 1e-6):
        nan.patch(agent={"learning_rate": rate})
        nan.post("checkpoint")
    fork = nan.fork()
    assert all(
        np.isfinite(each).all() for each in load_file(fork.folder / "weights.safetensors").values()
    )
    assert fork.get()["forked_from"]["step"] == 41
    assert "after the loss became NaN" in fork.finding("older-checkpoint")["message"]
    assert max(fork.get("metrics/loss")["step"]) == 40
