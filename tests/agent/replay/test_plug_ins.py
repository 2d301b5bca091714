"""The example plug-in, really installed."""

import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from live_server import LiveServer
from replayscope import ReplayBuffer

EXAMPLE = Path(__file__).parents[3] / "examples" / "loss_adjusted"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    install = ["install", "--no-index", "--no-build-isolation", "--target", folder, EXAMPLE]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    return folder


def test_priorities_have_a_floor_of_one_and_no_weights(site, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(site)
    make_sampler = importlib.import_module("loss_adjusted").LossAdjusted
    buffer = ReplayBuffer(8, sampler=make_sampler(), seed=0)
    ids = buffer.extend([0, 1, 2], [0] * 3, [0] * 3, [1, 2, 3], False, td_error=[0.1, 5, 5])
    buffer.update_priorities(ids[1:], [-0.5, -32])
    assert buffer.probabilities(ids) == pytest.approx(np.array([1, 1, 4]) / 6)
    assert buffer.sample().weight.tolist() == [1] * 32

    buffer.save(tmp_path / "buffer")
    with pytest.raises(ValueError, match="LossAdjusted sampler; pass one as sampler="):
        ReplayBuffer.load(tmp_path / "buffer")
    loaded = ReplayBuffer.load(tmp_path / "buffer", sampler=make_sampler())
    assert loaded.sample().ids.tolist() == buffer.sample().ids.tolist()


def test_its_entry_point_makes_it_a_buffer_kind(site, tmp_path):
    with LiveServer(tmp_path, "--no-browser", env={"PYTHONPATH": str(site)}) as server:
        schema = server.call("GET", "ui/schema")
        assert "lap" in schema["$defs"]["BufferSettings"]["properties"]["kind"]["enum"]
        run = server.create(buffer={"kind": "lap"})
        assert run.step(100)["updates"] == 45
        assert min(run.get("buffer")["bins"]["priority"]) >= 1
        assert {row["weight"] for row in run.get("batches/latest")["rows"]} == {1}
