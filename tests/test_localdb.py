"""The local database, with real processes and a Maven mirror on loopback."""

import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace

import neo4j
import psutil
import pytest

from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError, DatabaseError
from graphembed_service.jobs.local_database import (
    running_local_database,
    start_local_database,
    stop_local_database,
)
from graphembed_service.localdb.configuration import choose_port
from graphembed_service.localdb.fetch import fetch_jars
from graphembed_service.localdb.folder import RECORD, Record, read_record, write_record


class CancelledError(Exception):
    pass


def ask(server, query, password=None):
    auth = (server.username, password or server.password)
    with neo4j.GraphDatabase.driver(server.uri, auth=auth) as driver:
        return [row.values() for row in driver.execute_query(query, database_="neo4j").records]


@pytest.fixture(scope="module", params=["5.26.30", "2026.08.1"])
def server(request, tmp_path_factory):
    """A server that another process, which has since ended, started."""
    directory = tmp_path_factory.mktemp("local") / "with späce"
    script = (
        "import sys; from graphembed_service.jobs.local_database import start_local_database;"
        "start_local_database(sys.argv[1], port=0, version=sys.argv[2])"
    )
    try:
        # Capturing would hang if the server held on to its starter's output.
        command = [sys.executable, "-c", script, directory, request.param]
        starter = subprocess.run(command, capture_output=True, text=True)
        assert starter.returncode == 0, starter.stderr
        yield running_local_database(directory)
    finally:
        stop_local_database(directory)


@pytest.fixture
def directory(tmp_path):
    yield tmp_path / "database"
    stop_local_database(tmp_path / "database")


@pytest.fixture
def busy_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def test_only_the_random_password_works(server):
    assert ask(server, "RETURN 1") == [[1]]
    with pytest.raises(neo4j.exceptions.AuthError):
        ask(server, "RETURN 1", password="neo4j")


def test_password_stays_in_a_private_file(server):
    process = psutil.Process(read_record(server.directory).pid)
    logs = [path.read_text("utf-8") for path in (server.directory / "logs").iterdir()]
    assert server.password not in "".join([repr(server), *process.cmdline(), *logs])
    if os.name == "posix":
        assert (server.directory / RECORD).stat().st_mode & 0o777 == 0o600


def test_server_listens_on_loopback_alone_and_reports_nothing(server):
    sockets = psutil.Process(read_record(server.directory).pid).net_connections()
    listening = {f"bolt://{s.laddr.ip}:{s.laddr.port}" for s in sockets if not s.raddr}
    assert {address.replace("::ffff:", "") for address in listening} == {server.uri}
    settings = dict(ask(server, "SHOW SETTINGS YIELD name, value"))
    assert settings["dbms.usage_report.enabled"] == "false"
    assert settings.get("server.fleet_discovery.enabled", "false") == "false"


def test_second_start_returns_the_running_server(server, busy_port):
    context = Context()
    again = start_local_database(server.directory, port=busy_port, context=context)
    assert again == server
    assert again.was_running
    assert "already runs on port" in context.notes[0]


def test_start_takes_over_from_a_starter_that_was_killed(server):
    path = server.directory / RECORD
    path.write_text(json.dumps(json.loads(path.read_text()) | {"ready": False}))
    assert running_local_database(server.directory) is None
    assert start_local_database(server.directory) == server
    assert running_local_database(server.directory) == server


def test_copy_of_a_folder_cannot_stop_the_original(server, tmp_path):
    shutil.copy(server.directory / RECORD, tmp_path)
    assert not stop_local_database(tmp_path)
    assert running_local_database(server.directory) == server


def test_data_password_and_port_survive_a_crash(directory):
    with ThreadPoolExecutor() as pool:
        starts = list(pool.map(partial(start_local_database, port=0), [directory] * 2))
    assert sorted(start.was_running for start in starts) == [False, True]
    first = starts[0]
    ask(first, "CREATE (:Kept)")
    process = psutil.Process(read_record(directory).pid)
    process.kill()
    process.wait(30)
    assert running_local_database(directory) is None

    second = start_local_database(directory)

    assert (second.uri, second.password, second.was_running) == (first.uri, first.password, False)
    assert ask(second, "MATCH (n:Kept) RETURN count(n)") == [[1]]
    assert stop_local_database(directory)
    assert not stop_local_database(directory)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"settings": {"no.such.key": "1"}}, "no.such.key"), ({"heap": "1m"}, "Too small")],
)
def test_death_at_start_quotes_its_cause(directory, options, cause):
    with pytest.raises(DatabaseError, match=f"stopped while starting: .*{cause}") as failure:
        start_local_database(directory, port=0, **options)
    assert "\n" not in str(failure.value)
    assert running_local_database(directory) is None


def test_cancelled_start_leaves_no_process(directory):
    def cancel_once_launched(*_):
        if (record := read_record(directory)) and record.pid:
            raise CancelledError

    with pytest.raises(CancelledError):
        start_local_database(directory, port=0, context=Context(cancel_once_launched))
    assert not stop_local_database(directory)


def test_reused_pid_is_left_alone(tmp_path):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other:
        write_record(tmp_path, Record("5.26.30", "secret", 1, other.pid, ready=True))
        assert running_local_database(tmp_path) is None
        assert not stop_local_database(tmp_path)
        other.communicate(b"\n")
    assert other.returncode == 0


def test_busy_port_is_an_error_only_if_asked_for(directory, busy_port):
    with pytest.raises(DatabaseError, match=f"Port {busy_port} is in use"):
        start_local_database(directory, port=busy_port)
    assert choose_port(None, last=busy_port) != busy_port


def test_foreign_folder_is_refused_and_untouched(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(ConfigurationError, match=r"thesis\.tex"):
        start_local_database(tmp_path, port=0)
    with pytest.raises(ConfigurationError, match="not a folder"):
        start_local_database(tmp_path / "thesis.tex", port=0)
    assert not stop_local_database(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_folder_of_another_version_is_refused(tmp_path):
    write_record(tmp_path, Record("2026.08.1", "secret", 1))
    with pytest.raises(ConfigurationError, match=r"made by Neo4j 2026\.08\.1, not 5\.26\.30"):
        start_local_database(tmp_path, port=0, version="5.26")


@pytest.mark.parametrize("text", ["", "[]", '{"version": 5, "password": "x", "port": 1}'])
def test_damaged_record_is_reported(tmp_path, text):
    (tmp_path / RECORD).write_text(text)
    with pytest.raises(ConfigurationError, match="damaged"):
        start_local_database(tmp_path, port=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"version": "5.2"}, "Choose 5.26.30 or 2026.08.1"),
        ({"heap": "lots"}, "512m or 2g"),
        ({"port": 70000}, "no port 70000"),
        ({"settings": {"server.bolt.enabled": "false"}}, "fixes server.bolt.enabled"),
        ({"settings": {"a": "1\nb=2"}}, "one line"),
    ],
)
def test_bad_option_names_the_remedy(directory, options, message):
    with pytest.raises(ConfigurationError, match=message):
        start_local_database(directory, **{"port": 0, **options})


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Serve three jars, one with a classifier, to an empty cache."""
    root, requested, lines, jars = tmp_path / "repository", [], [], []
    for coordinate, path in {
        "org.example:core:1.0": "org/example/core/1.0/core-1.0.jar",
        "org.example:core:1.0:linux": "org/example/core/1.0/core-1.0-linux.jar",
        "org.other:core:1.0": "org/other/core/1.0/core-1.0.jar",
    }.items():
        content = coordinate.encode() * 1000
        jars.append(root / path)
        jars[-1].parent.mkdir(parents=True, exist_ok=True)
        jars[-1].write_bytes(content)
        lines.append(f"{coordinate} {len(content)} {hashlib.sha256(content).hexdigest()}")
    listing = tmp_path / "sample.txt"
    listing.write_text("\n".join(lines))

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            if self.path.endswith(".jar"):
                requested.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=root)) as http:
        Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://user:hunter2@127.0.0.1:{http.server_port}/"
        monkeypatch.setenv("GRAPHEMBED_MAVEN_MIRROR", address)
        monkeypatch.setenv("GRAPHEMBED_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield SimpleNamespace(listing=listing, jars=jars, requested=requested, http=http)
        http.shutdown()


def contents(paths):
    return sorted(path.read_bytes() for path in paths)


def test_concurrent_fetches_download_each_jar_once(mirror):
    with ThreadPoolExecutor() as pool:
        (folder,) = set(pool.map(lambda _: fetch_jars(mirror.listing, Context()), range(4)))
    assert contents(folder.glob("*.jar")) == contents(mirror.jars)
    assert len(mirror.requested) == 3


def test_interrupted_fetch_resumes(mirror):
    def cancel_after_one(_phase, done, _total):
        if done:
            raise CancelledError

    with pytest.raises(CancelledError):
        fetch_jars(mirror.listing, Context(cancel_after_one))
    mirror.requested.clear()
    folder = fetch_jars(mirror.listing, Context())
    assert contents(folder.glob("*.jar")) == contents(mirror.jars)
    assert len(mirror.requested) == 2


def test_wrong_checksum_is_an_error_and_is_not_cached(mirror):
    good = mirror.jars[0].read_bytes()
    mirror.jars[0].write_bytes(good.upper())
    with pytest.raises(DatabaseError, match=r"org\.example:core:1\.0 .* wrong SHA-256"):
        fetch_jars(mirror.listing, Context())
    mirror.jars[0].write_bytes(good)
    assert contents(fetch_jars(mirror.listing, Context()).glob("*.jar")) == contents(mirror.jars)


def test_truncated_jar_in_the_cache_is_fetched_again(mirror):
    folder = fetch_jars(mirror.listing, Context())
    next(folder.glob("*.jar")).write_bytes(b"")
    assert contents(fetch_jars(mirror.listing, Context()).glob("*.jar")) == contents(mirror.jars)


@pytest.mark.parametrize("problem", ["was not served", "Cannot reach"])
def test_failed_fetch_gives_one_line_without_the_mirror_password(mirror, problem):
    mirror.jars[0].unlink()
    if problem == "Cannot reach":
        mirror.http.shutdown()
        mirror.http.server_close()
    with pytest.raises(DatabaseError, match=f"{problem}.*GRAPHEMBED_MAVEN_MIRROR") as failure:
        fetch_jars(mirror.listing, Context())
    assert "hunter2" not in str(failure.value)
    assert "\n" not in str(failure.value)
