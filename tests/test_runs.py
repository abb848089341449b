"""The lease, the records of runs, saved results and `drop`, in a real Neo4j."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Event, Thread

import networkx as nx
import pytest

from graphembed_service import drop_job
from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError, DatabaseError, GraphEmbedError
from graphembed_service.jobs.state import result_path
from graphembed_service.jobs.turns import BusyError
from graphembed_service.store.database import Database
from graphembed_service.store.lease import Lease, LeaseLostError
from graphembed_service.store.runs import Runs
from tests.replica import request
from tests.scratch import CutOffError, cut_off, when

RING = list(nx.cycle_graph(12).edges)
LAPSE = "MATCH (job:_GraphEmbedJob) SET job.expires = datetime() - duration('PT1S')"


@pytest.fixture
def runs(db):
    db.add(RING)
    return Runs(db.database, "test")


def statuses(runs):
    return [record["status"] for record in reversed(runs.history(100))]


def test_queued_run_that_two_replicas_find_is_taken_by_one(db, runs):
    runs.register()
    run = request(db, "test")

    assert [Lease(runs, run).acquire(None) for _ in range(2)] == [True, False]


def test_state_of_a_job_that_is_being_dropped_can_be_read(db, runs):
    Runs(db.database, "other").register()  # It keeps the constraints, which are slow to make.
    done = Event()

    def keep_reading():
        while not done.is_set():
            state = runs.state()
            assert state is None or state.values["name"] == "test"

    with ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(keep_reading) for _ in range(2)]
        try:
            for _ in range(60):
                runs.register()
                assert Lease(runs, "drop").acquire("manual")
                runs.forget("drop")
        finally:
            done.set()

    assert [reader.exception() for reader in readers] == [None, None]


def test_record_says_what_a_run_did(db, runs):
    report = db.run()
    db.run(method={"name": "fastrp", "dimensions": 4})
    db.add([(0, 5)])
    db.run()

    third, second, first = runs.history(5)

    assert first["id"] == report.run
    expected = {"trigger": "manual", "status": "succeeded", "format": 1, "edges": 12, "written": 12}
    assert first.items() >= (expected | {"pullSeconds": report.timings["pull"]}).items()
    assert first["startedAt"] < first["finishedAt"] < second["startedAt"]
    assert any(version.startswith("graphembed ") for version in first["versions"])
    assert first["graphFingerprint"] == second["graphFingerprint"] != third["graphFingerprint"]
    assert first["parameterFingerprint"] == third["parameterFingerprint"]
    assert first["parameterFingerprint"] != second["parameterFingerprint"]


def test_failure_is_recorded_and_frees_the_lease(db, runs):
    with pytest.raises(ConfigurationError):
        db.run(relationships=["X"])
    db.run()

    assert statuses(runs) == ["failed", "succeeded"]
    assert "No relationship has the type 'X'" in runs.history(2)[1]["error"]


def test_only_the_latest_records_are_kept(db, runs):
    ids = [db.run(keep_runs=2).run for _ in range(4)]

    assert [record["id"] for record in runs.history(9)] == [ids[3], ids[2]]


def test_second_run_is_refused_while_the_first_goes(db, runs):
    def run_again():
        with pytest.raises(BusyError, match="Another run of 'test' is going"):
            db.run()

    assert db.run(context=when("fit", run_again)).vectors.written == 12
    assert statuses(runs) == ["succeeded"]


def test_of_many_racing_for_a_new_lease_one_wins(db, runs):
    winners = []

    def race(number):
        runs.register()
        winners.extend([number] * Lease(runs, f"run {number}").acquire("manual"))

    racers = [Thread(target=race, args=[number]) for number in range(8)]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()

    assert len(winners) == 1
    assert db("MATCH (job:_GraphEmbedJob) RETURN job.holder") == [[f"run {winners[0]}"]]


def test_holder_that_stalled_cannot_write_over_its_successor(db, runs, monkeypatch):
    monkeypatch.setenv("GRAPHEMBED_LEASE_SECONDS", "3600")  # So that no heartbeat undoes the lapse.
    successor = {}

    def stall(phase, done, total):
        if phase == "write" and not successor:
            db(LAPSE)
            db.add([(0, 6)])
            db.run()
            successor.update(db.values())

    with pytest.raises(LeaseLostError, match="lost its lease"):
        db.run(context=Context(stall))

    assert db.values() == successor
    assert statuses(runs) == ["interrupted", "succeeded"]


def test_holder_that_stalls_inside_a_transaction_loses_its_locks_and_its_commit(
    db, runs, monkeypatch
):
    monkeypatch.setenv("GRAPHEMBED_LEASE_SECONDS", "10")
    runs.register()
    lease = Lease(runs, "slow")
    lease.acquire("manual")

    def check_then_stall(transaction):
        lease._check(transaction)
        db("MATCH (n:N {k: 0}) SET n.theirs = 1")  # This waits for the stalled lock.
        assert not runs.state().lapsed

    with pytest.raises(DatabaseError, match="timed out"):
        db.database.fenced(check_then_stall, 5).write("MATCH (n:N {k: 0}) SET n.late = 1")

    assert db("MATCH (n:N {k: 0}) RETURN n.theirs, n.late") == [[1, None]]


def test_cancel_stops_a_run_before_its_next_write(db, runs):
    with pytest.raises(LeaseLostError, match="cancelled"):
        db.run(context=when("write", runs.cancel))

    assert not db.values()
    assert db.run().vectors.written == 12
    assert statuses(runs) == ["cancelled", "succeeded"]


def test_each_slot_is_queued_once_and_a_skipped_one_says_why(db, runs):
    first, second, third = (datetime.now(UTC) + timedelta(minutes=later) for later in range(3))
    runs.register()

    reasons = [runs.queue_slot(slot) for slot in (first, first, second, first)]
    runs.set_paused(True)
    reasons.append(runs.queue_slot(third))

    assert reasons == [None, None, "Another run was already waiting.", None, "The job was paused."]
    assert statuses(runs) == ["queued", "skipped", "skipped"]


def test_users_transactions_wait_only_briefly_while_one_of_them_holds_us_up(db, runs):
    db.add(nx.cycle_graph(400).edges)
    waits, done = [], Event()

    def keep_writing():
        while not done.wait(0.05):
            started = time.monotonic()
            db("MATCH (n:N {k: 1}) SET n.visits = coalesce(n.visits, 0) + 1")
            waits.append(time.monotonic() - started)

    def hold_one_node():
        with db.driver.session() as session, session.begin_transaction() as slow:
            slow.run("MATCH (n:N {k: 399}) SET n.held = true").consume()
            held.set()
            time.sleep(9)

    held, threads = Event(), [Thread(target=work) for work in (hold_one_node, keep_writing)]

    def begin():
        for thread in threads:
            thread.start()
        held.wait()

    try:
        report = db.run(context=when("write", begin))
    finally:
        done.set()
        for thread in threads:
            thread.join()

    assert report.vectors.written == 400
    # Were our locks kept until the slow transaction ends, one write would wait as long.
    assert max(waits) < 6
    assert db.values("visits") == {1: len(waits)}


class TestSavedResult:
    @pytest.fixture
    def path(self, db, runs):
        db.run()
        db.add([(0, 5)])
        with pytest.raises(CutOffError):
            db.run(context=when("write", cut_off))
        return result_path(db.database.identity(), "test")

    def test_is_written_by_the_next_run_and_then_removed(self, db, path):
        assert db.run().resumed

        db.run(name="fresh", property="fresh")
        assert db.values() == db.values("fresh")
        assert not path.exists()

    @pytest.mark.parametrize(
        "change",
        [
            "MATCH (a:N {k: 1}), (b:N {k: 7}) CREATE (a)-[:R]->(b)",
            "MATCH (record:_GraphEmbedOutput) SET record.completeRun = 'as in an older backup'",
        ],
        ids=["graph", "backup"],
    )
    def test_is_not_used_after_the_database_changed(self, db, path, change):
        db(change)

        assert not db.run().resumed

    def test_is_not_used_in_another_database(self, db, path, monkeypatch):
        (moved := result_path("another", "test")).parent.mkdir(exist_ok=True)
        path.rename(moved)
        monkeypatch.setattr(Database, "identity", lambda _: "another")

        assert not db.run().resumed

    def test_is_not_used_with_other_parameters(self, db, path):
        assert not db.run(method={"name": "fastrp", "dimensions": 8, "seed": 1}).resumed

    def test_damaged_one_is_computed_again(self, db, path):
        path.write_bytes(path.read_bytes()[:300])

        assert not db.run().resumed

    @pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is full")
    def test_full_disk_stops_the_run_before_it_writes(self, db, path):
        before = db.values()
        path.with_suffix(".partial").symlink_to("/dev/full")

        with pytest.raises(
            GraphEmbedError, match="No space left on device, so nothing was written"
        ):
            db.run(force=True)
        assert db.values() == before


def test_fit_past_the_memory_limit_is_refused_by_its_estimate(db, runs):
    db.add(nx.path_graph(2500).edges)

    with pytest.raises(ConfigurationError, match=r"needs about 0.2 GB.*memory_limit is 0.1 GB"):
        db.run(method={"dimensions": 4096}, memory_limit="100MB")


def test_drop_leaves_the_database_as_it_was_but_for_the_users_own_values(db, runs):
    db("MATCH (n:N) SET n.x = n.k * n.k")
    before = db.snapshot()
    db.run(property="earlier")
    db.run(relationships=[], points={"properties": ["x"], "relationship": "NEAR"}, clusters=2)
    db("MATCH (n:N {k: 0}) SET n.v = [x IN n.v | x / 2], n.test_cluster = 1 - n.test_cluster")
    db("MATCH (n:N {k: 1}) REMOVE n:N")
    db.run(name="other", property="other")
    theirs = {name: {0: db.values(name)[0]} for name in ("v", "test_cluster")}

    dropped = drop_job("test", db.database)

    assert {name: db.values(name) for name in theirs} == theirs
    assert (dropped.values, dropped.foreign, len(dropped.indexes)) == (34, 2, 3)
    assert len(db.values("other")) == 11
    drop_job("other", db.database)
    db("MATCH (n {k: 0}) REMOVE n.v, n.test_cluster")
    db("MATCH (n {k: 1}) SET n:N")
    assert db.snapshot() == before
    assert db("MATCH (n) RETURN count(n)") == [[12]]
    assert not db("SHOW INDEXES WHERE type <> 'LOOKUP'")
