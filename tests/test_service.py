"""The service, as real processes on a real Neo4j."""

import io
import os
import signal
import socket
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import networkx as nx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from graphembed_service.store.runs import Runs
from tests.fault_run import FAULTS, SETTINGS, fault_run
from tests.replica import Replica, ended, request, until

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends signals")


def job(name, *lines, method='{ name = "fastrp", dimensions = 8 }', kind="R"):
    head = [f"[jobs.{name}]", 'nodes = { N = "k" }', f'relationships = ["{kind}"]']
    return "\n".join([*head, f"method = {method}", *lines, ""])


def save_jobs(*jobs):
    """In one step, since a service that is running could else read the file while it is empty."""
    Path("draft.toml").write_text("".join(jobs))
    Path("draft.toml").replace("graphembed.toml")


@pytest.fixture
def serve(db, cli, logged_in, tmp_path):
    db.add(nx.cycle_graph(1500).edges)
    replicas = []

    def start(*jobs, state="state", options=(), credentials=db.credentials):
        if jobs:
            save_jobs(*jobs)
        replicas.append(Replica(credentials, "graphembed.toml", tmp_path / state, *options))
        return replicas[-1]

    yield start
    for replica in replicas:
        replica.close()


def history(db, name):
    return Runs(db.database, name).history(1000)[::-1]


def with_status(db, name, status):
    return [run for run in history(db, name) if run["status"] == status]


def test_request_from_cypher_runs_and_shows_in_status_history_and_metrics(db, cli, serve):
    service = serve(job("a", 'schedule = "0 3 1 1 *"'))

    record = ended(db, request(db, "a"))

    assert (record["status"], record["trigger"], record["written"]) == (
        "succeeded",
        "request",
        1500,
    )
    (status,) = cli("status", "--json").json()
    assert (status["state"], status["last_status"]) == ("idle", "succeeded")
    assert status["next_slot"].endswith("-01-01T03:00:00+00:00")
    assert "request  succeeded" in cli("history", "a").out
    until(lambda: 'status="succeeded"} 1.0' in service.get("/metrics")[1])
    families = text_string_to_metric_families(service.get("/metrics")[1])
    samples = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
    assert 0 < samples["graphembed_staleness_seconds", "a"] < 600
    assert samples["graphembed_phase_seconds", "a", "fit"] == record["fitSeconds"]
    assert [service.get(path)[0] for path in ("/healthz", "/readyz", "/")] == [200, 200, 404]

    service.process.terminate()
    assert service.process.wait(60) == 0
    service.wait_for("stopped")
    assert len(service.events) == len(service.lines)
    assert db.credentials.password not in "".join(service.lines) + str(history(db, "a"))


def test_request_cannot_supply_a_query(db, serve):
    serve(job("a"))
    db(
        "CREATE (:_GraphEmbedRun {id: 'mine', job: 'a', status: 'queued', property: 'k', "
        "query: 'MATCH (a:N {k: 0}), (b:N {k: 1}) RETURN a AS source, b AS target'})"
    )

    assert ended(db, "mine")["edges"] == 1500
    assert set(db.values("a_embedding")) == set(range(1500))


def test_job_file_reloads_and_a_broken_edit_leaves_the_old_jobs_running(db, serve):
    service = serve(job("a"))
    service.wait_for("started")

    save_jobs(job("a", "shedule = 1"))
    error = service.wait_for("job file is broken; the old jobs go on")["error"]
    assert "Did you mean 'schedule'?" in error
    assert "graphembed_job_file_valid 0.0" in service.get("/metrics")[1]
    assert ended(db, request(db, "a"))["status"] == "succeeded"

    save_jobs(job("b", 'schedule = "every 1s"'))
    assert until(lambda: with_status(db, "b", "succeeded"))[0]["trigger"] == "schedule"
    seen = len(service.events)
    service.process.send_signal(signal.SIGHUP)
    service.wait_for("job file reloaded", after=seen)


def test_slots_missed_during_downtime_give_one_run(db, serve):
    first = serve(job("a", 'schedule = "@yearly"'))
    first.wait_for("database is up")
    first.close()
    assert not history(db, "a")
    db("MATCH (job:_GraphEmbedJob) SET job.slot = job.slot - duration('P3Y')")

    serve()

    until(lambda: with_status(db, "a", "succeeded"))
    assert [run["trigger"] for run in history(db, "a")] == ["schedule"]


def test_failing_job_is_retried_later_and_holds_up_no_other(db, serve):
    serve(job("bad", kind="LATER"), job("good"), options=["--workers", "1"])

    failed = ended(db, request(db, "bad"))
    assert ended(db, request(db, "good"))["status"] == "succeeded"
    db("MATCH (a:N {k: 0}), (b:N {k: 1}) CREATE (a)-[:LATER]->(b)")

    assert "No relationship has the type 'LATER'" in failed["error"]
    (retry,) = until(lambda: with_status(db, "bad", "succeeded"))
    assert retry["trigger"] == "retry"
    assert (retry["startedAt"] - failed["finishedAt"].to_native()).total_seconds() >= 10


def test_job_that_falls_due_while_the_workers_are_busy_runs_late(db, serve):
    service = serve(job("busy"), options=["--workers", "1"])
    frozen = service.freeze_at("pull")
    request(db, "busy")
    until(lambda: frozen)

    save_jobs(job("busy"), job("late", 'schedule = "every 1s"'))
    until(lambda: len(with_status(db, "late", "skipped")) >= 2)
    (waiting,) = with_status(db, "late", "queued")
    os.kill(frozen[0], signal.SIGCONT)

    assert ended(db, waiting["id"])["status"] == "succeeded"


def test_one_of_two_replicas_is_killed_while_writing_and_the_other_finishes(db, serve):
    first = serve(job("a", 'schedule = "every 1s"'), state="first")
    frozen = first.freeze_at("write")
    until(lambda: frozen)
    second = serve(state="second")
    second.wait_for("database is up")

    first.close()

    until(lambda: with_status(db, "a", "succeeded"))
    runs = history(db, "a")
    done = sorted((run for run in runs if "finishedAt" in run), key=lambda run: run["startedAt"])
    assert [run["status"] for run in done[:2]] == ["interrupted", "succeeded"]
    assert all(one["finishedAt"] <= other["startedAt"] for one, other in pairwise(done))
    assert len(db.values("a_embedding")) == 1500
    slots = [run["slot"] for run in runs if "slot" in run]
    assert len(set(slots)) == len(slots)
    assert "The run before was still going." in {run.get("error") for run in runs}


def test_run_that_sigterm_interrupts_is_finished_from_its_saved_result_at_the_next_start(db, serve):
    service = serve(job("a"))
    frozen = service.freeze_at("write")
    run = request(db, "a")
    until(lambda: frozen)

    service.process.terminate()

    assert service.process.wait(60) == 0
    assert not psutil.pid_exists(frozen[0])
    assert ended(db, run)["status"] == "interrupted"
    serve()
    (retry,) = until(lambda: with_status(db, "a", "succeeded"))
    assert retry["resumed"]


def test_cancel_pause_resume_and_drop(db, cli, serve, monkeypatch):
    service = serve(job("a"))
    frozen = service.freeze_at("pull")
    run = request(db, "a")
    until(lambda: frozen)

    assert cli("cancel", "a", "--json").json() == {"stopped": True, "withdrawn": 0}
    assert ended(db, run)["status"] == "cancelled"
    assert cli("pause", "a").code == 0
    waiting = request(db, "a")
    until(lambda: 'graphembed_paused{name="a"} 1.0' in service.get("/metrics")[1])
    assert "queued, paused" in cli("status", "a").out
    assert cli("resume", "a").code == 0
    assert ended(db, waiting)["status"] == "succeeded"

    for answer, code, left in (("", 2, 1500), ("n\n", 1, 1500), ("y\n", 0, 0)):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        assert (cli("drop", "a").code, len(db.values("a_embedding"))) == (code, left)
    assert ended(db, request(db, "a"))["written"] == 1500


def test_new_node_is_placed_and_a_rollback_pauses_the_job_and_places_it_again(
    db, cli, serve, monkeypatch, tmp_path
):
    monkeypatch.setenv("GRAPHEMBED_STATE_DIR", str(tmp_path / "state"))
    service = serve(job("a"))
    ended(db, request(db, "a"))
    first = db.values("a_embedding")

    db.add([("new", 5), ("alone", "too")])
    until(lambda: "new" in db.values("a_embedding"))
    assert service.wait_for("nodes cannot be placed")["nodes"] == 2
    until(lambda: 'graphembed_unplaced_nodes{name="a"} 2.0' in service.get("/metrics")[1])
    assert "1 (2 not placeable)" in cli("status").out
    assert ended(db, request(db, "a"))["status"] == "succeeded"

    assert cli("rollback", "a", "--json").json()["placed"] == 1
    waiting, restored = request(db, "a"), db.values("a_embedding")
    assert restored == first | {"new": restored["new"]}
    assert "queued, paused" in cli("status").out
    cli("resume", "a")
    assert ended(db, waiting)["status"] == "succeeded"


def test_worker_past_a_limit_is_killed_and_the_record_says_which(db, serve):
    slow = '{ name = "poincare", epochs = 100000 }'
    serve(
        job("slow", 'time_limit = "4s"', method=slow),
        job("fat", 'memory_limit = "100MB"', method=slow),
    )

    late, fat = (ended(db, run) for run in [request(db, "slow"), request(db, "fat")])

    assert (late["status"], fat["status"]) == ("failed", "failed")
    assert "past its time_limit" in late["error"]
    assert "past its memory_limit" in fat["error"]


def test_service_waits_for_a_database_that_is_down_but_not_for_a_wrong_password(db, serve):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        away = replace(db.credentials, uri=f"bolt://127.0.0.1:{closed.getsockname()[1]}")
        waiting = serve(job("a"), credentials=away)
        refused = serve(credentials=replace(db.credentials, password="not-the-secret"))

        waiting.wait_for("database is down")
        assert (waiting.get("/healthz")[0], waiting.get("/readyz")[0]) == (200, 503)
    assert refused.process.wait(60) == 1
    until(lambda: "refused the login" in refused.lines[-1])


@pytest.mark.large
@pytest.mark.parametrize("kind", SETTINGS)
def test_one_round_of_each_fault(tmp_path, kind):
    assert fault_run(tmp_path, kind, rounds=len(FAULTS), seed=0).keys() == FAULTS.keys()
