"""Installs the last commit from a wheel and from a git URL, and runs each outside the checkout."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import httpx

CHECKOUT = Path(__file__).resolve().parents[1]
FRONTEND = CHECKOUT / "frontend" / "replayscope_frontend"
# Names that RL projects often give their own files.
USERS_FILES = ("agent.py", "backend.py", "config.py", "replay.py", "worker.py")


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True)


def check_dashboard(programs: Path, folder: Path) -> None:
    command = [programs / "replayscope", "--port", "0", "--no-browser", "--dir", folder / "runs"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://\S+", server.stdout.readline()).group()
            with httpx.Client(base_url=address, timeout=180, trust_env=False) as client:
                check_page(client)
                check_training(client)
                check_attaching(client, programs, folder)
        finally:
            server.send_signal(signal.SIGTERM)


def check_page(client: httpx.Client) -> None:
    assert client.get("/").content == (FRONTEND / "index.html").read_bytes()
    assert b"plotly.js" in client.get("/plotly/plotly.min.js").content[:200]
    for file in (FRONTEND / "static").rglob("*.*"):
        served = client.get(file.relative_to(FRONTEND).as_posix())
        assert served.content == file.read_bytes(), f"{file.name} is missing or not committed"


def check_training(client: httpx.Client) -> None:
    created = client.post("/api/runs", json={"preset": "bitflip", "buffer": {"kind": "her+per"}})
    assert created.status_code == 201, created.text
    stepped = client.post(f"/api/runs/{created.json()['id']}/step", json={"steps": 1_040}).json()
    assert (stepped["state"], stepped["updates"]) == ("paused", 10), stepped


def check_attaching(client: httpx.Client, programs: Path, folder: Path) -> None:
    script = CHECKOUT / "examples" / "planted_bug.py"
    environment = os.environ | {"REPLAYSCOPE_URL": str(client.base_url)}
    subprocess.run([programs / "python", script, "2000"], cwd=folder, env=environment, check=True)
    findings = client.get("/api/runs").json()[0]["findings"]
    assert [each["code"] for each in findings] == ["autoreset-step"], findings


def check_study_and_file(programs: Path, folder: Path) -> None:
    """With no extra installed."""
    options = ["--preset", "cartpole", "--set", "total_steps=1200", "--dir", folder / "study"]
    study = ["--vary", "buffer.kind=ring,per", "--seeds", "1", "--json"]
    printed = subprocess.check_output([programs / "replayscope", "compare", *options, *study])
    assert [len(arm["scores"]) for arm in json.loads(printed)["arms"]] == [1, 1], printed
    run(programs / "replayscope", "train", *options)
    run(programs / "replayscope", "check", next(folder.glob("study/*/checkpoint-*/buffer.npz")))


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name in USERS_FILES:
            (folder / name).write_text(f"raise SystemExit('{name} was imported')")
        run(sys.executable, "-m", "build", "--quiet", "--outdir", folder / "dist", CHECKOUT)
        [wheel] = (folder / "dist").glob("*.whl")
        venv.create(folder / "venv", with_pip=True)
        programs = folder / "venv" / "bin"
        for source in (wheel, f"git+{CHECKOUT.as_uri()}"):
            run(programs / "pip", "install", "--quiet", os.environ.get("TORCH", "torch"), source)
            check_dashboard(programs, folder)
            if source is wheel:
                check_study_and_file(programs, folder)
            run(programs / "pip", "uninstall", "--quiet", "--yes", "replayscope")
            print(f"The dashboard runs when installed from {source}")


if __name__ == "__main__":
    main()
