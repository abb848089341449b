"""What a run changes in a real Neo4j, and what it must leave alone."""

from threading import Timer

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError, DatabaseError
from graphembed_service.methods.registry import METHODS
from graphembed_service.store import batches
from graphembed_service.store.ledger import marks_of
from graphembed_service.store.writer import Writer
from tests.scratch import CutOffError, cut_off, job, when

RING = ["ab", "bc", "cd", "de", "ea"]
THEIR_INDEX = (
    "CREATE VECTOR INDEX theirs FOR (n:{}) ON n.v "
    "OPTIONS {{indexConfig: {{`vector.dimensions`: 1536}}}}"
)


def interrupt_at(step):
    """A context that raises at the given report of progress in the write."""
    seen = []

    def listen(phase, done, total):
        seen.extend([done] * (phase == "write"))
        if len(seen) > step:
            cut_off()

    return Context(listen)


@pytest.mark.parametrize("method", METHODS)
def test_graph_made_again_in_reverse_gets_the_same_vectors(db, method):
    db.add(RING)
    db.run(method={"name": method, "dimensions": 4})
    first = db.values()
    db.wipe()
    db.add(edge[::-1] for edge in reversed(RING))

    db.run(method={"name": method, "dimensions": 4})

    assert len(first) == 5
    assert db.values() == first


def test_run_adds_float32_vectors_and_an_exact_index_and_nothing_else(db):
    db.add(nx.karate_club_graph().edges)
    before = db.snapshot()

    report = db.run()

    _, vectors = db.matrix()
    assert vectors.shape == (34, 8)
    assert_array_equal(vectors, vectors.astype(np.float32))
    assert db.snapshot(without=["v"]) == before
    (settings,) = db.indexes().values()
    assert settings["vector.dimensions"] == 8
    assert not settings.get("vector.quantization.enabled")
    assert settings.get("vector.quantization.type", "NONE") == "NONE"
    assert db("SHOW VECTOR INDEXES YIELD name, state") == [[report.indexes["N"], "ONLINE"]]
    assert {"pull", "fit", "write", "index"} <= set(report.timings)


def test_dry_run_changes_nothing(db):
    db.add(RING)

    assert db.run(dry_run=True).embedded == 5
    assert db("MATCH (n) RETURN count(n), count(n.v)") == [[5, 0]]
    assert not db.indexes()


def test_second_run_writes_nothing_unless_forced(db):
    db.add(RING)
    db.run()

    assert (db.run().vectors.written, db.run(force=True).vectors.written) == (0, 5)


def test_lone_node_is_counted_and_its_stale_vector_removed(db):
    db.add([(1, 2), (3, 2)])
    db.run()
    db("MATCH (:N {k: 3})-[r]-() DELETE r")

    report = db.run()

    assert set(db.values()) == {1, 2}
    assert (report.without_edges, report.vectors.removed) == (1, 1)


def test_node_that_left_the_label_loses_its_vector(db):
    db.add(RING)
    db.run()
    db("MATCH (n:N {k: 'a'}) REMOVE n:N SET n:Archived")

    db.run()

    assert not db.values(label="Archived")


def test_no_vector_lands_on_a_node_that_replaced_another(db):
    db.add(RING)

    def replace_two():
        db("MATCH (n:N {k: 'a'}) DETACH DELETE n")
        db("CREATE (:N {k: 'new'})")
        # The same id with another key is what a reused id looks like.
        db("MATCH (n:N {k: 'b'}) SET n.k = 'other'")

    report = db.run(context=when("write", replace_two))

    assert set(db.values()) == {"c", "d", "e"}
    assert report.vectors.vanished == 2


def test_value_that_is_committed_while_the_write_waits_for_its_lock_survives(db):
    db.add(RING)
    with db.driver.session() as session, session.begin_transaction() as theirs:
        commit = Timer(1.5, theirs.commit)

        def begin_an_edit():
            theirs.run("MATCH (n:N {k: 'a'}) SET n.v = 'mine'").consume()
            commit.start()

        report = db.run(context=when("write", begin_an_edit))
        commit.join()

    assert db.values()["a"] == "mine"
    assert (report.vectors.written, report.vectors.foreign) == (4, 1)


def test_index_follows_the_dimensions_and_lengths_never_mix(db, monkeypatch):
    monkeypatch.setattr(batches, "MOST_ROWS", 2)
    db.add(nx.cycle_graph(30).edges)
    db.run(method={"name": "fastrp", "dimensions": 64})
    lengths = []
    watch = Context(lambda *_: lengths.append(db("MATCH (n:N) RETURN collect(DISTINCT size(n.v))")))

    db.run(method={"name": "fastrp", "dimensions": 128}, context=watch)

    assert {tuple(seen) for ((seen,),) in lengths} == {(64,), (), (128,)}
    assert [index["vector.dimensions"] for index in db.indexes().values()] == [128]


def test_too_many_dimensions_are_refused_before_any_work():
    with pytest.raises(ValueError, match="4096"):
        job(method={"dimensions": 8192})


@pytest.mark.parametrize("step", [0, 1, 5, 12])
@pytest.mark.parametrize("dimensions", [8, 12])
def test_interrupted_write_is_finished_by_the_next_run(db, monkeypatch, step, dimensions):
    monkeypatch.setattr(batches, "MOST_ROWS", 2)
    method = {"name": "fastrp", "dimensions": dimensions}
    db.add(nx.cycle_graph(30).edges)
    db.run()
    db.add((key, (key + 7) % 30) for key in range(30))
    with pytest.raises(CutOffError):
        db.run(method=method, context=interrupt_at(step))

    report = db.run(method=method)

    resumed = db.values()
    db.run(method=method, name="fresh", property="fresh")
    assert resumed == db.values("fresh")
    assert not report.vectors.foreign


def test_batch_too_large_for_the_server_is_split(db, monkeypatch):
    monkeypatch.setattr(batches, "_PATIENCE_SECONDS", 60)
    db.add(nx.cycle_graph(200).edges)
    sizes = []
    lock = Writer._lock

    def spend_memory_on_large_batches(self, transaction, condition, ids, keys):
        sizes.append(len(ids))
        if len(ids) > 60:
            transaction.run("UNWIND range(1, 100000000) AS i RETURN size(collect([i]))").consume()
        return lock(self, transaction, condition, ids, keys)

    monkeypatch.setattr(Writer, "_lock", spend_memory_on_large_batches)

    assert db.run().vectors.written == 200
    assert sorted(sizes) == [25] * 8 + [200]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_python_and_cypher_give_a_vector_the_same_mark(db, dtype):
    vectors = (np.random.default_rng(0).normal(size=(50, 33)) ** 9).astype(dtype)
    db("UNWIND range(0, 49) AS k CREATE (:N {k: k, v: $rows[k]})", rows=vectors.tolist())

    marks = db(f"MATCH (n:N) WITH n ORDER BY n.k RETURN {job().vector_target().mark()}")

    assert_array_equal(np.ravel(marks), marks_of(vectors))


class TestOwnership:
    @pytest.fixture(autouse=True)
    def _ring(self, db):
        db.add((*edge, 1) for edge in RING)

    @pytest.mark.parametrize("name", ["k", "w"])
    def test_key_or_weight_is_refused(self, name):
        with pytest.raises(ValueError, match="would destroy it"):
            job(weight="w", property=name)

    @pytest.mark.parametrize("value", ["text", 3, [0.5] * 8], ids=str)
    def test_data_that_we_did_not_write_is_refused_unless_taken_over(self, db, value):
        db("MATCH (n:N {k: 'a'}) SET n.v = $value", value=value)

        with pytest.raises(ConfigurationError, match=r"did not write.*--take-over"):
            db.run()
        assert db.values() == {"a": value}
        assert db.run(take_over=True).vectors.written == 5

    def test_another_jobs_property_is_refused_unless_taken_over(self, db):
        db.run(name="first")

        with pytest.raises(ConfigurationError, match="The job 'first' writes 'v'"):
            db.run(name="second")
        db.run(name="second", take_over=True)
        with pytest.raises(ConfigurationError, match="The job 'second' writes 'v'"):
            db.run(name="first")
        assert len(db.indexes()) == 1

    def test_jobs_on_other_nodes_may_share_a_name_for_their_property(self, db):
        db.add(RING, "M")
        db.run(name="first")

        assert db.run(name="second", nodes={"M": "k"}).vectors.written == 5

    @pytest.mark.parametrize("label", ["N", "Entity"])
    def test_someone_elses_index_is_refused(self, db, label):
        db("MATCH (n:N) SET n:Entity")
        db(THEIR_INDEX.format(label))

        with pytest.raises(ConfigurationError, match="The index theirs"):
            db.run()
        assert not db.values()
        assert db.indexes()["theirs"]["vector.dimensions"] == 1536

    def test_index_that_is_taken_over_keeps_its_name(self, db):
        db(THEIR_INDEX.format("N"))

        db.run(take_over=True)
        db.run()

        assert {name: each["vector.dimensions"] for name, each in db.indexes().items()} == {
            "theirs": 8
        }

    def test_users_edits_survive_and_are_reported(self, db):
        db.run()
        db("MATCH (n:N) WHERE n.k IN ['a', 'b'] SET n.v = [x IN n.v | x + 1]")
        db("MATCH (:N {k: 'b'})-[r]-() DELETE r")
        edited = db.values()

        report = db.run(method={"name": "fastrp", "dimensions": 4}, force=True)

        assert {key: db.values()[key] for key in "ab"} == {key: edited[key] for key in "ab"}
        assert report.vectors.foreign == 2
        assert "Left 2 values of 'v' that this job did not write (N 'a')" in report.notes[-1]

    def test_removed_vector_and_index_are_put_back(self, db):
        report = db.run()
        first = db.values()
        db("MATCH (n:N {k: 'a'}) REMOVE n.v")
        db(f"DROP INDEX {report.indexes['N']}")

        assert db.run().vectors.written == 1
        assert db.values() == first
        assert list(db.indexes()) == [report.indexes["N"]]

    def test_record_from_a_newer_release_is_not_touched(self, db):
        db.run()
        db("MATCH (record:_GraphEmbedOutput) SET record.format = 99")

        with pytest.raises(DatabaseError, match="Upgrade"):
            db.run()


@pytest.mark.large
def test_half_a_million_vectors_fit_a_small_heap_with_no_index_on_the_key(db):
    db(
        "UNWIND range(0, 499999, 4) AS k CALL (k) { CREATE (:N {k: k})-[:R]->(:N {k: k + 1})"
        "-[:R]->(:N {k: k + 2})-[:R]->(:N {k: k + 3}) } IN TRANSACTIONS OF 5000 ROWS"
    )
    db("MATCH (n:N {k: 3}) REMOVE n.k")
    # The server's index build would take minutes, and the other tests cover it.
    context = when("index", cut_off)

    with pytest.raises(CutOffError):
        db.run(method="fastrp", context=context)

    assert db("MATCH (n:N) WHERE size(n.v) = 128 RETURN count(n)") == [[499_999]]
    assert "1 with no k" in context.notes[0]
    assert list(context.timings) == ["check", "pull", "fit", "align", "save", "write"]
