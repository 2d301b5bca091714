"""Kept batches, transitions, steering and pausing on a condition, through a real server."""

import io

import numpy as np
from PIL import Image

from live_server import QUICK, wait_for
from replayscope.server.workers import MOST_INSPECTORS
from replayscope.storage.folders import RunFolder
from replayscope.storage.records import read_record
from watching import Watched


def test_an_old_spike_opens_after_its_slots_are_overwritten_and_the_run_has_ended(server):
    run = server.create(env="Windfall-v0", env_kwargs={"pays_at": 300}, total_steps=3_000)
    assert "no update 1" in run.get("batches/1", 404)["detail"]
    assert run.step(3_000)["state"] == "finished"
    curve = run.get("metrics/loss?points=40")
    batches = [run.get(f"batches/{update}") for update in curve["worst_update"]]
    assert [batch["loss"] for batch in batches] == curve["max"]
    spike = max(batches, key=lambda batch: batch["loss"])
    worst = max(spike["rows"], key=lambda row: abs(row["td_error"]))
    assert (worst["id"], worst["reward"], worst["obs"][1]) == (299, 1000, 9)

    assert "overwritten" in run.get("transitions/299", 410)["detail"]
    assert "no transition 3,000" in run.get("transitions/3000", 404)["detail"]
    assert "transition_id" in run.get("transitions/-1", 422)["detail"]
    assert run.get("transitions/2999")["next_obs"][1] == 10
    assert run.look_up("scene", transition=299)["is_reproduced"]

    dropped = next(n for n in range(900, 999) if "rows" not in run.look_up("batch", update=n))
    assert "was not kept" in run.get(f"batches/{dropped}", 410)["detail"]
    stand_in = run.look_up("batch", update=dropped, near=10 + 2 * dropped)
    assert 0 < abs(stand_in["update"] - dropped) < 4


def test_images_are_links_to_the_stored_pixels(server):
    run = server.create(env="Noise-v0", buffer={"frame_stack": 2})
    run.step(30)
    buffer = Watched(30, env="Noise-v0").trainer.buffer
    row = run.get("batches/latest")["rows"][3]
    for source in (row, run.get(f"transitions/{row['id']}")):
        for side in ("obs", "next_obs"):
            png = server.http.get(f"{server.url}/{source[side]['camera']}").content
            stored = getattr(buffer.get([row["id"]]), side)["camera"][0]
            assert (np.asarray(Image.open(io.BytesIO(png))) == stored).all()
    assert server.http.get(f"{server.url}/{row['obs']['camera']}x").status_code == 404
    assert "no rgb_array" in run.look_up("scene", transition=0)


def test_looking_changes_nothing(server):
    settings = {"preset": "bitflip", "total_steps": 600, "buffer": {"kind": "her+per"}}
    run = server.create(**settings, max_steps_per_second=400)
    run.step(30)
    run.post("start")
    while (step := run.get()["step"]) < 600:
        answers = [
            run.look_up("inspection", transition=step - 1),
            run.look_up("list", order="priority"),
            run.look_up("map", x="projection:0", y="action", colour="value"),
            run.look_up("slots", start=0, stop=20),
            run.look_up("diagnostics"),
        ]
        assert all(isinstance(answer, dict) for answer in answers), answers
    finished = wait_for(lambda: run.get()["weights_sha256"])
    assert finished == Watched(600, **settings).trainer.weights_sha256()


def test_a_live_change_takes_effect_at_its_step_and_is_recorded(server):
    run = server.create(total_steps=200)
    run.step(100)
    changes = {"buffer": {"alpha": 0, "beta": 0.9}, "agent": {"learning_rate": 0.01}}
    refused = run.patch(422, **changes, max_steps_per_second=-1)
    assert (refused["errors"][0]["field"], run.get()["changes"]) == ("max_steps_per_second", [])
    assert "JSON object" in server.call("PATCH", run.path, [], 422)["detail"]

    changed = run.patch(**changes)
    assert [changed[key] for key in ("alpha", "beta", "learning_rate")] == [0, 0.9, 0.01]
    assert (changed["config"]["buffer"]["alpha"], changed["state"]) == (0, "paused")
    assert changed["changes"][0] == {"step": 100, "key": "buffer.alpha", "value": 0}
    finished = run.step(100)
    assert {row["probability"] for row in run.get("batches/latest")["rows"]} == {1 / 50}
    assert set(run.get("metrics/alpha")["mean"]) == {0.6, 0}
    assert "has ended" in run.patch(409, **changes)["detail"]

    alone = Watched(100, total_steps=200)
    alone.trainer.steer(changes)
    alone.step(100)
    assert finished["weights_sha256"] == alone.trainer.weights_sha256()
    saved = read_record(RunFolder(server.folder / run.id))
    assert saved.status["changes"] == changed["changes"]


def test_a_run_pauses_at_the_first_positive_reward_and_at_a_high_loss(server):
    windfall = {"env": "Windfall-v0", "env_kwargs": {"pays_at": 101}, "total_steps": 300}
    run = server.create(**windfall, pause_when={"positive_reward": True})
    run.post("start")
    paused = wait_for(lambda: (now := run.get())["state"] == "paused" and now)
    assert (paused["step"], paused["paused_by"]["transition"]) == (101, 100)
    assert paused["config"]["pause_when"]["positive_reward"] is False

    run.patch(pause_when={"loss_above": 500})
    paused = run.step(150)
    cause, losses = paused["paused_by"], run.get("metrics/loss")["max"]
    assert (cause["condition"], cause["update"]) == ("loss_above", paused["updates"])
    assert run.get(f"batches/{cause['update']}")["loss"] == losses[-1] > 500 >= max(losses[:-1])

    run.patch(pause_when={"loss_above": 0})
    finished = run.step(300)
    assert (finished["state"], finished["paused_by"]) == ("finished", None)
    assert finished["weights_sha256"] == Watched(300, **windfall).trainer.weights_sha256()


def test_a_number_that_is_not_finite_pauses_the_run_where_it_can_be_inspected(server):
    run = server.create(env="Windfall-v0", env_kwargs={"pays_at": 41, "pays": "nan"})
    cause = run.step(999)["paused_by"]
    assert (cause["condition"], cause["transition"]) == ("non_finite", 40)
    assert run.get("transitions/40")["reward"] is None

    cause = run.step(999)["paused_by"]
    assert "loss became nan" in cause["message"]
    rows = run.get(f"batches/{cause['update']}")["rows"]
    assert {row["id"] for row in rows if row["td_error"] is None} == {40}
    for name, question in (
        ("diagnostics", {}),
        ("map", {"x": "reward", "y": "action", "colour": "value"}),
    ):
        assert isinstance(run.look_up(name, **question), dict)
    failed = run.step(1)
    assert (failed["state"], "slot 40" in failed["error"]) == ("failed", True)


def test_only_the_latest_ended_runs_keep_a_process_and_the_others_get_one_on_demand(server):
    runs = [server.create({**QUICK, "total_steps": 20}) for _ in range(MOST_INSPECTORS + 1)]
    runs[0].step(20)
    questions = ("transitions/19", "batches/2")
    answers = [runs[0].get(question) for question in questions]
    for run in runs[1:]:
        run.step(20)
    before = wait_for(lambda: len(server.workers) == MOST_INSPECTORS and server.workers)
    assert [runs[0].get(question) for question in questions] == answers
    assert runs[0].get()["state"] == "finished"
    wait_for(lambda: len(server.workers) == MOST_INSPECTORS)
    assert len(set(server.workers) - set(before)) == 1
