import io
import json
import resource
import signal
import tracemalloc
import zipfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from replayscope import Hindsight, Online, Prioritized, ReplayBuffer, Uniform

VERSION_1 = Path(__file__).with_name("version_1.npz")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "buffer.replay"


def counting(capacity=8, steps=5, **settings):
    buffer, values = ReplayBuffer(capacity, seed=0, **settings), np.arange(steps)
    buffer.extend(values, values, values, values + 1, False, td_error=values)
    return buffer


def seen(achieved):
    return {"observation": [achieved, 0.5], "achieved_goal": achieved, "desired_goal": 99}


def paying_from_info():
    return Hindsight(lambda a, d, infos: [info["pay"] for info in infos], strategy="final", ratio=1)


def test_a_file_of_format_version_1_opens_whole():
    """It has steps 0 to 6 of two alternating streams in 5 slots, and step 4 ends an episode."""
    buffer = ReplayBuffer.load(VERSION_1, hindsight=paying_from_info())
    assert (len(buffer), buffer.capacity, buffer.pointer, buffer.stale_updates) == (5, 5, 2, 1)
    assert (buffer.sampler.alpha, buffer.sampler.normalize) == (1, "buffer")
    stored = buffer.get(range(2, 7))
    assert stored.obs["achieved_goal"].tolist() == [[0, 2], [1, 3], [2, 4], [3, 5], [6, 6]]
    assert stored.next_obs["achieved_goal"].tolist() == [[4, 6], [5, 7], [4, 6], [5, 7], [6, 8]]
    assert stored.reward.tolist() == [4, 5.5, 4, 5, 6]
    assert stored.terminated.tolist() == [True, False, True, False, False]
    assert stored.probability == pytest.approx(np.arange(2, 7) / 20)
    drawn = buffer.sample(200)
    assert set(drawn.reward[drawn.ids == 6]) == {60}


@pytest.mark.parametrize(
    "make_sampler",
    [Online, lambda: Uniform(replace=False), lambda: Prioritized(alpha=0.3, beta=0.9, epsilon=2)],
)
def test_built_in_samplers_restore_themselves(path, make_sampler):
    original = counting(steps=11, sampler=make_sampler())
    original.sample(3)
    original.save(path)
    loaded = ReplayBuffer.load(str(path))
    assert (loaded.probabilities(range(11)) == original.probabilities(range(11))).all()
    np.testing.assert_equal(asdict(loaded.sample(8)), asdict(original.sample(8)))


def test_the_file_is_plain_arrays_and_json_of_the_filled_slots(path):
    counting(capacity=10**6, sampler=Prioritized()).save(path)
    assert (list(path.parent.iterdir()), path.stat().st_size < 10_000) == ([path], True)
    with np.load(path, allow_pickle=False) as file:
        contents = dict(file)
    assert json.loads(contents["buffer.json"])["format_version"] == 1
    assert (contents["obs"].tolist(), contents["next_obs"].tolist()) == ([0, 1, 2, 3, 4], [5])


def test_an_empty_buffer_is_saved_too(path):
    ReplayBuffer(3, n_step=2).save(path)
    loaded = ReplayBuffer.load(path)
    assert (len(loaded), loaded.add(0.5, 0, 0, 1.5, False)) == (0, 0)


def test_another_sampler_starts_from_the_last_errors(path):
    counting().save(path)
    loaded = ReplayBuffer.load(path, sampler=Prioritized(alpha=1, epsilon=0))
    assert loaded.probabilities(range(5)) == pytest.approx([0, 0.1, 0.2, 0.3, 0.4])


def test_infos_come_back_with_their_types(path):
    info = {
        "pay": np.float32(0.1),
        "array": np.arange(6, dtype=np.int16).reshape(2, 3).T,
        "nested": {"dict": (1, [None, True, "é"]), 3: float("inf")},
    }
    buffer, given = ReplayBuffer(4, hindsight=paying_from_info()), []
    buffer.add(seen(0), 0, 0, seen(1), False, info=info)
    buffer.save(path)
    with pytest.raises(ValueError, match=r"pass hindsight=Hindsight\(.*strategy='final'"):
        ReplayBuffer.load(path)
    spy = Hindsight(lambda a, d, infos: given.extend(infos) or [0] * len(infos), ratio=1)
    ReplayBuffer.load(path, hindsight=spy).sample(2)
    assert repr(given[0]) == repr(info)


def test_a_save_that_fails_leaves_the_old_file(path):
    counting().save(path)
    before = path.read_bytes()
    unsavable = ReplayBuffer(4, hindsight=paying_from_info())
    unsavable.add(seen(0), 0, 0, seen(1), False, info={"pay": object()})
    with pytest.raises(ValueError, match="without pickle"):
        unsavable.save(path)

    large, limits = counting(10**4, 10**4), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            large.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_saving_and_loading_make_no_second_copy(path):
    buffer, frames = ReplayBuffer(3_000), np.ones((3_000, 100, 100), np.uint8)
    buffer.extend(frames, [0] * 3_000, [0] * 3_000, frames * 2, False)
    ReplayBuffer.load(VERSION_1, hindsight=paying_from_info())
    tracemalloc.start()
    try:
        buffer.save(path)
        while_saving = tracemalloc.get_traced_memory()[1]
        loaded = ReplayBuffer.load(path)
        kept, while_loading = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert max(while_saving, while_loading - kept) < 0.1 * path.stat().st_size
    assert (loaded.sample(5).next_obs == 2).all()


def test_a_cut_or_flipped_file_is_refused_or_unharmed(path):
    original = counting(steps=11, sampler=Prioritized())
    original.save(path)
    whole, expected, refused = path.read_bytes(), asdict(original.sample()), 0
    for place in range(0, len(whole), 7):
        path.write_bytes(whole[:place])
        with pytest.raises(ValueError, match="damaged"):
            ReplayBuffer.load(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :])
        try:
            np.testing.assert_equal(asdict(ReplayBuffer.load(path).sample()), expected)
        except ValueError:
            refused += 1
    assert refused > len(whole) / 7 / 2


def npy(values, dtype):
    file = io.BytesIO()
    np.save(file, np.array(values, dtype))
    return file.getvalue()


@pytest.mark.parametrize(
    ("header_change", "members", "cause"),
    [
        ({"format_version": 2}, {}, "format version 2.*upgrade"),
        ({"size": 9, "next_id": 9}, {}, "disagree"),
        ({"next_id": 6}, {}, "disagree"),
        ({"streams": [[0, -1]]}, {}, "a stream's steps"),
        ({"layout": {"obs": [[None, "object", []]], "action": ["int64", []]}}, {}, "only numbers"),
        ({}, {"stream.npy": npy([0, 0, 7, 0, 0], "i4")}, "no stream"),
        ({}, {"has_next_obs.npy": npy([1, 0, 0, 0, 0], "?")}, "no next observation"),
        ({}, {"obs.npy": npy([0] * 5, object)}, "obs is object"),
        ({}, {"sampler.0.npy": npy([np.nan] * 5, float)}, "a priority is"),
        ({}, {"sampler.0.npy": npy([1] * 5, object)}, "allow_pickle"),
    ],
)
def test_a_file_that_does_not_add_up_is_refused(path, header_change, members, cause):
    counting(sampler=Prioritized()).save(path)
    with zipfile.ZipFile(path) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()} | members
    contents["buffer.json"] = json.dumps(json.loads(contents["buffer.json"]) | header_change)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    with pytest.raises(ValueError, match=cause):
        ReplayBuffer.load(path)
