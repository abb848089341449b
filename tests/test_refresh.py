"""Refreshes, the gate and rollback, in a real Neo4j."""

import shutil
from concurrent.futures import ThreadPoolExecutor, wait

import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import pdist

from graphembed_service import NetMF, rollback_job
from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError, GraphEmbedError
from graphembed_service.jobs.gate import HeldError
from graphembed_service.jobs.state import result_path, state_folder
from graphembed_service.methods.registry import METHODS
from graphembed_service.store import batches, readers
from graphembed_service.store.database import Database
from graphembed_service.store.runs import Runs
from tests.graphs import communities, cosines, without_some_edges
from tests.replica import until
from tests.scratch import CutOffError, cut_off, job, when

NETMF = {"method": {"name": "netmf", "dimensions": 16}, "write_tolerance": 0.1}


@pytest.fixture
def graph(db):
    db.add((graph := communities()).edges)
    return graph


def remove_edges(db, graph, share, seed=0):
    gone = list(map(list, graph.edges - without_some_edges(graph, share, seed).edges))
    graph.remove_edges_from(gone)
    db("UNWIND $gone AS e MATCH (:N {k: e[0]})-[r]-(:N {k: e[1]}) DELETE r", gone=gone)


@pytest.mark.parametrize("name", METHODS)
def test_vectors_stay_comparable_also_with_the_state_folder_gone(db, graph, name):
    method = {"name": name, "dimensions": 16}
    db.run(method=method)
    _, old = db.matrix()
    shutil.rmtree(state_folder() / "results")
    remove_edges(db, graph, 0.01)

    report = db.run(method=method)

    assert report.vectors.written
    assert np.median(cosines(db.matrix()[1], old)) > 0.95


def test_kept_result_makes_no_difference_to_a_refresh(db, graph):
    for name in ("test", "other"):
        db.run(name=name, property=name, **NETMF)
    shutil.rmtree(result_path(db.database.identity(), "other").parent)
    remove_edges(db, graph, 0.01)

    for name in ("test", "other"):
        db.run(name=name, property=name, **NETMF)

    assert db.values("test") == db.values("other")


def test_unchanged_graph_is_neither_fitted_nor_written_but_a_removed_vector_returns(db, graph):
    db.run(**NETMF)
    first = db.values()

    report = db.run(**NETMF)
    db("MATCH (n:N {k: 7}) REMOVE n.v")
    mended = db.run(**NETMF)

    assert (report.unchanged, report.vectors.written, set(report.timings)) == (
        True,
        0,
        {"check", "pull"},
    )
    assert (mended.vectors.written, "fit" in mended.timings) == (1, False)
    assert db.values() == first


def test_unchanged_run_still_reports_the_users_own_value(db, graph):
    db.run()
    db("MATCH (n:N {k: 7}) SET n.v = [x IN n.v | x + 1]")

    assert [db.run().vectors.foreign for _ in range(2)] == [1, 1]


def test_small_changes_write_few_vectors_and_no_error_piles_up(db, graph):
    db.run(**NETMF)
    written = []
    for step in range(8):
        remove_edges(db, graph, 0.001, step)
        written.append(db.run(**NETMF).vectors.written)
    _, stored = db.matrix()

    db.run(**NETMF | {"write_tolerance": 0})

    assert 0 < np.mean(written) < len(graph) / 5
    assert cosines(stored, db.matrix()[1]).min() > 0.99


def test_force_gives_the_result_of_a_first_run_and_never_beside_the_old_axes(
    db, graph, monkeypatch
):
    monkeypatch.setattr(batches, "MOST_ROWS", 100)
    db.run(**NETMF)
    remove_edges(db, graph, 0.02)
    db.run(**NETMF)
    old, mixed = db.values(), []

    def look(*_):
        mixed.append({vector == old[key] for key, vector in db.values().items()})

    db.run(force=True, context=Context(look), **NETMF)

    fresh = NetMF(dimensions=16).fit(db.graph())
    assert db.values() == dict(zip(fresh.nodes_, fresh.embedding_.tolist(), strict=True))
    assert {True, False} not in mixed


def test_another_method_of_the_same_length_never_stands_beside_the_old_one(db, graph, monkeypatch):
    monkeypatch.setattr(batches, "MOST_ROWS", 20)
    db.run(method={"name": "fastrp", "dimensions": 16})
    old = db.values()

    def cut_at_the_first_new_vector(*_):
        if any(vector != old[key] for key, vector in db.values().items()):
            cut_off()

    with pytest.raises(CutOffError):
        db.run(context=Context(cut_at_the_first_new_vector), **NETMF)

    assert all(vector != old[key] for key, vector in db.values().items())
    rollback_job(job(method={"name": "fastrp", "dimensions": 16}), db.database)
    assert db.values() == old


@pytest.fixture
def slow_query(db, graph):
    """One statement's vectors, of which only the first has been read."""
    db.run(method={"name": "fastrp", "dimensions": 16})
    with db.driver.session(fetch_size=1) as session:
        rows = session.run("MATCH (n:N) RETURN n.k, n.v")
        rows.peek()
        yield rows


def test_query_that_has_read_an_old_vector_never_reads_one_of_a_new_space(db, slow_query):
    old = db.values()

    with ThreadPoolExecutor(1) as beside:
        run = beside.submit(db.run, **NETMF)
        until(lambda: db.values() != old)
        wait([run], timeout=3)  # Long enough to write them all, if nothing holds the run back.
        seen = {key: vector for key, vector in slow_query if vector}

    assert seen
    assert all(vector == old[key] for key, vector in seen.items())
    assert run.result().vectors.written == len(old)


def test_query_that_never_ends_is_named_and_holds_up_no_refresh(db, graph, slow_query, monkeypatch):
    monkeypatch.setattr(readers, "PATIENCE_SECONDS", 1)
    ((theirs,),) = db(
        "SHOW TRANSACTIONS YIELD transactionId, currentQuery "
        "WHERE currentQuery STARTS WITH 'MATCH' RETURN transactionId"
    )

    switch = db.run(**NETMF)
    remove_edges(db, graph, 0.02)
    refresh = db.run(**NETMF)

    assert switch.vectors.written == len(graph)
    assert theirs in switch.notes[-1]
    assert refresh.vectors.written
    assert theirs not in str(refresh.notes)


def test_components_that_merge_and_split_keep_the_largest_in_place(db, graph):
    db.add(ring := list(nx.cycle_graph(range(1000, 1006)).edges))
    db.run(**NETMF)
    first = db.matrix()[1]

    db.add([(1000, 0)])
    db.run(**NETMF)
    db("MATCH (:N {k: 1000})-[r]->(:N {k: 0}) DELETE r")
    db.run(**NETMF)

    last = db.matrix()[1]
    assert np.median(cosines(last[: -len(ring)], first[: -len(ring)])) > 0.98
    assert pdist(last[-len(ring) :], "cosine").max() < 1 - cosines(last[:-6], last[-1]).max()


class TestGate:
    @pytest.fixture
    def first(self, db, graph):
        db.run(**NETMF)
        return db.values()

    def shrink(self, db, below):
        db("MATCH (n:N)-[r]-() WHERE n.k >= $below DELETE r", below=below)

    def test_shrunken_graph_fails_each_run_until_it_is_accepted(self, db, first):
        self.shrink(db, 150)

        for force in (False, True):
            with pytest.raises(HeldError, match=r"nodes fell from 300 to 150.*accept test"):
                db.run(force=force, **NETMF)
        assert db.values() == first
        assert "nodes fell" in Runs(db.database, "test").history(1)[0]["error"]

        assert db.run(accept=True, **NETMF).vectors.removed == 150
        assert db.run(**NETMF).unchanged
        with pytest.raises(ConfigurationError, match="No result of 'test' is held"):
            db.run(accept=True, **NETMF)

    def test_accepting_does_not_cover_something_worse(self, db, first):
        self.shrink(db, 150)
        with pytest.raises(HeldError):
            db.run(**NETMF)
        self.shrink(db, 50)

        with pytest.raises(HeldError, match="from 150 to 50"):
            db.run(accept=True, **NETMF)

    def test_scrambled_edges_are_held_and_the_mended_graph_passes(self, db, graph, first):
        db("MATCH ()-[r]->() DELETE r")
        db.add(nx.gnm_random_graph(300, len(graph.edges), seed=0).edges)
        with pytest.raises(HeldError, match="quality score fell"):
            db.run(**NETMF)
        db("MATCH ()-[r]->() DELETE r")
        db.add(graph.edges)

        assert db.run(**NETMF).unchanged
        assert db.values() == first

    def test_it_can_be_turned_off(self, db, first):
        self.shrink(db, 50)

        assert db.run(gate=False, **NETMF).embedded == 50


class TestRollback:
    SETTINGS = NETMF | {"clusters": 6}

    @pytest.fixture
    def states(self, db, graph):
        states = {}
        for step in range(4):
            remove_edges(db, graph, 0.02, step)
            run = db.run(**self.SETTINGS).run
            states[run] = db.values(), db.values("test_cluster")
        return states

    def roll_back(self, db, to=None):
        return rollback_job(job(**self.SETTINGS), db.database, to)

    def test_it_restores_each_kept_run_exactly_and_pauses_the_job(self, db, states):
        _, second, third, fourth = states

        for run, to in ((third, None), (second, None), (fourth, fourth[:8])):
            assert self.roll_back(db, to).run == run
            assert (db.values(), db.values("test_cluster")) == states[run]

        assert Runs(db.database, "test").state().values["paused"]
        assert len(list(result_path(db.database.identity(), "test").parent.iterdir())) == 3
        with pytest.raises(ConfigurationError, match="names no one kept run"):
            self.roll_back(db, next(iter(states)))

    def test_newer_nodes_are_placed_again_and_deleted_ones_skipped(self, db, states):
        db.add([(999, 1), (999, 2)])
        db("MATCH (n:N {k: 100}) DETACH DELETE n")
        db.run(**self.SETTINGS)

        assert self.roll_back(db).placed == 1

        now, (vectors, ids) = db.values(), list(states.values())[-1]
        assert cosines(now.pop(999), vectors[1]) > 0.6
        assert now == {key: vector for key, vector in vectors.items() if key != 100}
        assert db.values("test_cluster")[999] == ids[1]

    def test_result_of_another_database_is_not_restored(self, db, states, monkeypatch):
        before = db.values()
        result_path(db.database.identity(), "test").parent.rename(
            result_path("another", "test").parent
        )
        monkeypatch.setattr(Database, "identity", lambda _: "another")

        with pytest.raises(GraphEmbedError, match="is not in"):
            self.roll_back(db)
        assert db.values() == before

    def test_one_that_is_cut_off_can_be_run_again(self, db, states):
        third = list(states)[2]
        with pytest.raises(CutOffError):
            rollback_job(job(**self.SETTINGS), db.database, context=when("index", cut_off))

        self.roll_back(db, third)

        assert db.values() == states[third][0]
