"""A real Ray cluster, in a network namespace that has only loopback.

Ray probes outside addresses as it starts, so none of it may run outside the namespace.
"""

import contextlib
import json
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from live_server import is_gone, strict_json, wait_for

ADDRESS = "127.0.0.1:6379"
RAY = Path(sys.executable).with_name("ray")
_HIDE = 'mount -t tmpfs tmpfs "$0" && exec "$@"'
_GET = """
import json, sys, httpx
headers = json.loads(sys.argv[2])
print(httpx.get(sys.argv[1], headers=headers, timeout=180, trust_env=False).raise_for_status().text)
"""
_FREE_GPUS = f"""
import ray
ray.init("{ADDRESS}", logging_level="error", log_to_driver=False)
print(ray.available_resources().get("GPU", 0))
"""


def _skip_unless_possible(command, what):
    try:
        tried = subprocess.run(command, capture_output=True, text=True)
    except OSError as error:
        pytest.skip(f"A test cluster needs {what}: {error}")
    if tried.returncode:
        pytest.skip(f"A test cluster needs {what}: {tried.stderr.strip()}")


class Cluster:
    """The nodes cannot see the folder `hidden`, which stands for the driver's own disk."""

    def __init__(self, hidden):
        self.hidden, self.nodes = hidden, {}

    def __enter__(self):
        isolated = ["unshare", "--map-root-user", "--net", "sh", "-c"]
        _skip_unless_possible([*isolated, "ip link set lo up"], "a network namespace")
        mounting = ["unshare", "--map-root-user", "--mount", "sh", "-c", _HIDE, self.hidden]
        _skip_unless_possible([*mounting, "nsenter", "--version"], "a mount namespace")
        self.holder = subprocess.Popen(
            [*isolated, "ip link set lo up && echo $(ip -brief link show up) && exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        # Once this is printed, the holder has left this machine's network.
        links = self.holder.stdout.readline()
        assert re.fullmatch(r"lo [^<]*<LOOPBACK[^<]*", links), links
        # Pytest's own folders have names too long for Ray's sockets.
        self.scratch = Path(tempfile.mkdtemp())
        self.inside = [
            *("nsenter", f"--target={self.holder.pid}", "--user", "--net"),
            *("--preserve-credentials", "env", "RAY_USAGE_STATS_ENABLED=0"),
            *(f"RAY_TMPDIR={self.scratch}", f"TMPDIR={self.scratch}"),
            *("RAY_AUTH_MODE=token", f"RAY_AUTH_TOKEN={secrets.token_hex()}"),
        ]
        return self

    def __exit__(self, *_):
        for name in reversed(list(self.nodes)):
            self.lose(name)
        self.holder.communicate()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def start(self, name, *flags):
        """The first is the head."""
        head = ["--head", "--port=6379", "--include-dashboard=false"]
        log = self.scratch / f"{name}.log"
        with log.open("w") as output:
            process = self.nodes[name] = subprocess.Popen(
                [
                    *(*self.inside, f"TEST_NODE={name}", "PYTHONUNBUFFERED=1"),
                    *("RAY_health_check_initial_delay_ms=0", "RAY_health_check_period_ms=1000"),
                    *("unshare", "--mount", "sh", "-c", _HIDE, self.hidden),
                    *(RAY, "start", "--block", "--disable-usage-stats", "--num-cpus=1"),
                    *("--node-ip-address=127.0.0.1", "--object-store-memory=100000000"),
                    *([f"--address={ADDRESS}"] if self.nodes else head),
                    *flags,
                ],
                cwd=self.scratch,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        wait_for(lambda: "--block" in log.read_text() or process.poll() is not None, 180)
        assert process.poll() is None, log.read_text()

    def lose(self, name):
        """As in a power cut: each of the node's processes is killed."""
        process, family = self.nodes.pop(name), []
        with contextlib.suppress(psutil.NoSuchProcess):
            parent = psutil.Process(process.pid)
            family = [parent, *parent.children(recursive=True)]
        for member in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()
        wait_for(lambda: all(map(is_gone, family)))

    def get(self, server, path):
        url = f"{server.url}/api/{path}"
        asking = [sys.executable, "-c", _GET, url, json.dumps(server.headers)]
        return strict_json(subprocess.check_output([*self.inside, *asking]))

    def free_gpus(self):
        printed = subprocess.check_output([*self.inside, sys.executable, "-c", _FREE_GPUS])
        return float(printed.splitlines()[-1])
