import pytest

from live_server import LiveServer


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    with LiveServer(tmp_path_factory.mktemp("runs"), "--no-browser") as server:
        yield server


@pytest.fixture
def server(shared_server):
    yield shared_server
    shared_server.delete_all()
