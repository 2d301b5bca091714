"""No request imports a module, unpickles or chooses a file."""

import http.client
import pickle
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest

from live_server import QUICK, LiveServer
from replayscope.server.page import FRONTEND, plotly_folder
from replayscope_agent.config import validate
from replayscope_agent.envs.task import Task
from replayscope_agent.errors import SettingsError

SECRET = "not for the web"
TRIPWIRE = "import pathlib; pathlib.Path(__file__).with_name('tripped').touch()"


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    """The folder above --dir. It is on the server's module path."""
    folder = tmp_path_factory.mktemp("outside")
    (folder / "tripwire.py").write_text(TRIPWIRE)
    (folder / "secret.txt").write_text(SECRET)
    return folder


@pytest.fixture(scope="module")
def confined(outside):
    with LiveServer(outside / "runs", "--no-browser", env={"PYTHONPATH": str(outside)}) as server:
        yield server


@pytest.fixture(scope="module")
def run(confined):
    return confined.create()


def as_typed(server, method, path):
    """httpx would resolve the dots before sending."""
    with closing(http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=60)) as line:
        line.request(method, path)
        response = line.getresponse()
        return response.status, response.read().decode()


def spellings(path):
    escaped = quote(path, safe="")
    return [path, escaped, escaped.replace(".", "%2e"), quote(escaped), path.replace("/", "%5c")]


def test_the_tripwire_trips_when_it_is_imported_by_the_flag(tmp_path):
    (tmp_path / "tripwire.py").write_text(TRIPWIRE)
    flags, env = ("--no-browser", "--import", "tripwire"), {"PYTHONPATH": str(tmp_path)}
    with LiveServer(tmp_path / "runs", *flags, env=env) as server:
        server.call("POST", "runs", {"env": "Unknown-v0"}, 422)
    assert (tmp_path / "tripped").exists()


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"env": "tripwire:CartPole-v1"}, "env"),
        ({"env": "tripwire/CartPole-v1"}, "env"),
        ({"env_kwargs": {"entry_point": "tripwire:Env"}}, "env_kwargs.entry_point"),
        ({"env_kwargs": {"id": "tripwire"}}, "env_kwargs"),
        (
            {"env": "GymV26Environment-v0", "env_kwargs": {"env_id": "tripwire:A"}},
            "env_kwargs.env_id",
        ),
        ({"buffer": {"kind": "tripwire:Sampler"}}, "buffer.kind"),
        ({"preset": "../tripwire"}, "preset"),
        ({"imports": ["tripwire"]}, "imports"),
        ({"folder": ".."}, "folder"),
    ],
)
def test_settings_import_nothing(confined, outside, settings, field):
    [problem] = confined.call("POST", "runs", settings, 422)["errors"]
    assert problem["field"] == field
    assert not (outside / "tripped").exists()


@pytest.mark.parametrize("name", ["tripwire", "tripwire:run", "tripwire.run", "calls", "__main__"])
def test_a_lesson_is_one_of_a_fixed_few(confined, outside, name):
    refusal = confined.call("POST", f"ui/lessons/{name}", {}, 422)
    assert refusal["detail"] == f"There is nothing called {name!r}."
    assert not (outside / "tripped").exists()


def test_a_pickle_is_not_json(confined, outside):
    importing = b"ctripwire\npathlib\n."
    for content in (importing, pickle.dumps(QUICK)):
        answer = confined.http.post("runs", content=content)
        assert (answer.status_code, "not valid JSON" in answer.text) == (422, True)
    assert not (outside / "tripped").exists()


@pytest.mark.parametrize("env", ["Ant-v5", "ALE/Pong-v5", "CartPole-v1"])
@pytest.mark.parametrize(
    "value",
    ["/a/b", "a.xml", "a.7z", "..", "~", "C:\\a", "a:b", [["a/b"]], {"a": "b.c"}, {"a/b": 1}],
    ids=str,
)
def test_a_librarys_environment_is_given_no_path(env, value):
    with pytest.raises(SettingsError, match=r"env_kwargs\.file: It looks like a file"):
        Task(validate({"env": env, "env_kwargs": {"file": value}}))


@pytest.mark.parametrize(
    ("env", "arguments", "features"),
    [
        ("FrozenLake-v1", {"desc": ["SFF", "FHG"], "is_slippery": False}, 6),
        ("FrozenLake-v1", {"map_name": "8x8", "reward_schedule": [1.5, -1e-3, 1e-9]}, 64),
        ("FrozenLake-v1", {"desc": ["SG"], "map_name": 'Étang "gelé"\t湖'}, 2),
        ("FrozenLake-v1", {"desc": None, "map_name": None}, 64),
        ("MountainCar-v0", {"goal_velocity": 1e-3}, 2),
    ],
)
def test_ordinary_arguments_are_not_taken_for_paths(env, arguments, features):
    assert Task(validate({"env": env, "env_kwargs": arguments})).codec.width == features


def test_a_users_own_environment_gets_whatever_it_is_given(confined):
    settings = {"env": "Noise-v0", "env_kwargs": {"with_text": "a/b.txt"}}
    assert "a Text space" in confined.call("POST", "runs", settings, 422)["detail"]


def test_a_run_id_is_no_path(confined, outside, run):
    for path in (".", "..", f"../runs/{run.id}", f"./{run.id}", str(outside / "runs" / run.id)):
        for run_id in spellings(path):
            for method, part in [("GET", ""), ("DELETE", ""), ("GET", "/export/settings.toml")]:
                assert as_typed(confined, method, f"/api/runs/{run_id}{part}")[0] == 404, run_id
    assert as_typed(confined, "GET", f"/api/{run.path}/export/settings.toml")[0] == 200


def test_an_export_is_one_of_a_fixed_few(confined, outside, run):
    for path in ("worker.log", "..", "../../secret.txt", str(outside / "secret.txt")):
        for file in spellings(path):
            assert as_typed(confined, "GET", f"/api/{run.path}/export/{file}")[0] in (404, 422)


def test_a_runs_name_is_no_path(confined, outside):
    run = confined.create(name="../escaped")
    run.post("stop")
    assert (confined.folder / run.id).is_dir()
    assert not [*outside.rglob("*escaped*")]


@pytest.mark.parametrize(
    ("mount", "folder"), [("static", FRONTEND / "static"), ("plotly", plotly_folder())]
)
def test_static_files_come_only_from_their_folders(confined, outside, mount, folder):
    secret = outside / "secret.txt"
    climbing = "../" * len(folder.parts) + secret.relative_to(secret.anchor).as_posix()
    assert Path(folder, climbing).read_text() == SECRET
    for path in (climbing, str(secret), "../__init__.py", "a" * 5000):
        for file in (*spellings(path), "%00"):
            assert as_typed(confined, "GET", f"/{mount}/{file}")[0] == 404, file
