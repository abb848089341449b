"""A real Neo4j for the tests, and the settings that all of them share."""

import json
import os
from dataclasses import dataclass

import pytest
from hypothesis import settings

from graphembed_service.cli.main import execute
from graphembed_service.jobs.local_database import start_local_database, stop_local_database
from graphembed_service.store.credentials import Credentials
from graphembed_service.store.database import connect
from tests.scratch import Scratch

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

OWN_SERVER = "GRAPHEMBED_TEST_NEO4J_URI"


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="add Neo4j 2026 and the large inputs")


def pytest_generate_tests(metafunc):
    if "credentials" in metafunc.fixturenames:
        both = metafunc.config.option.full and not metafunc.definition.get_closest_marker("large")
        versions = ["own"] if OWN_SERVER in os.environ else ["5.26", "2026"][: 1 + both]
        metafunc.parametrize("credentials", versions, indirect=True, scope="session")


def pytest_runtest_setup(item):
    if item.get_closest_marker("large") and not item.config.option.full:
        pytest.skip("a large input; run with --full")


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_database_and_state(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("NEO4J_")]:
            patch.delenv(name)
        patch.setenv("GRAPHEMBED_STATE_DIR", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def credentials(request, tmp_path_factory):
    """The credentials of an empty database that the tests may fill and wipe."""
    if request.param == "own":
        password = os.environ.get("GRAPHEMBED_TEST_NEO4J_PASSWORD")
        own = Credentials(os.environ[OWN_SERVER], password=password)
        with connect(own) as database:
            if database.read("MATCH (n) RETURN n LIMIT 1"):
                pytest.exit(f"The tests wipe the database in {OWN_SERVER}, and it is not empty.")
        yield own
        return
    directory = tmp_path_factory.mktemp("neo4j") / "database"
    try:
        # As a new installation has it; an upgraded one speaks Cypher 5, like 5.26.
        newest = {"db.query.default_language": "CYPHER_25"} if request.param == "2026" else {}
        local = start_local_database(
            directory, port=0, version=request.param, heap="512m", settings=newest
        )
        yield Credentials(local.uri, local.username, local.password, local.database)
    finally:
        stop_local_database(directory)


@pytest.fixture
def db(credentials, caplog):
    with Scratch(credentials) as scratch:
        yield scratch
    notices = [each for each in caplog.get_records("call") if each.name == "neo4j.notifications"]
    messages = [notice.getMessage() for notice in notices]
    # A user's query that lacks a parameter rightly gets a notice, and then an error.
    assert not [message for message in messages if "parameter missing" not in message]


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run the command in this process, in an empty working folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code = execute([str(argument) for argument in arguments])
        return Outcome(code, *capsys.readouterr())

    return run


@pytest.fixture
def logged_in(credentials, monkeypatch):
    monkeypatch.setenv("NEO4J_URI", credentials.uri)
    monkeypatch.setenv("NEO4J_USERNAME", credentials.username)
    monkeypatch.setenv("NEO4J_PASSWORD", credentials.password or "")
