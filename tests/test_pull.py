"""What a job reads from a real Neo4j."""

import math
from collections import Counter
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest

from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError, DataError
from graphembed_service.store import edges, scan

QUERY = "MATCH (a:N)-[r:R]->(b:N) RETURN a AS source, b AS target, r.w AS weight"
SHOP = """
CREATE (ann:Customer {k: 'ann'}), (bob:Customer {k: 'bob'}),
  (tea:Product {k: 'tea'}), (jam:Product {k: 'jam'}),
  (ann)-[:PLACED]->(first:Order)-[:CONTAINS {w: 2}]->(tea), (first)-[:CONTAINS {w: 1}]->(jam),
  (ann)-[:PLACED]->(:Order)-[:CONTAINS {w: 3}]->(tea),
  (bob)-[:PLACED]->(:Order)-[:CONTAINS {w: 1}]->(jam), (bob)-[:VIEWED]->(tea)
"""
SHOP_NODES = {"Customer": "k", "Product": "k"}
PATH = "(:Customer)-[:PLACED]->(:Order)-[:CONTAINS]->(:Product)"


def test_parallel_and_opposite_edges_are_summed_and_a_loop_counts_once(db):
    db.add([("a", "b", 1), ("a", "b", 2.5), ("b", "a", 4), ("c", "c", 7)])

    assert db.pull(weight="w") == {("a", "b"): 7.5, ("c", "c"): 7}
    assert db.pull() == {("a", "b"): 3, ("c", "c"): 1}
    assert db.pull(weight="w", direction="directed") == {
        ("a", "b"): 3.5,
        ("b", "a"): 4,
        ("c", "c"): 7,
    }


@pytest.mark.parametrize("source", [{"weight": "w"}, {"query": QUERY}], ids=["type", "query"])
@pytest.mark.parametrize("most", [3, 40, 10_000])
def test_size_of_chunks_does_not_change_the_graph(db, monkeypatch, source, most):
    rng = np.random.default_rng(0)
    rows = [(0, other, 1) for other in range(60)] + rng.integers(1, 60, (300, 3)).tolist()
    db.add(rows)
    expected = Counter()
    for a, b, weight in rows:
        expected[a, b] += weight
    for name in ("NODES_PER_CHUNK", "EDGES_PER_CHUNK", "ROWS_PER_QUERY"):
        monkeypatch.setattr(edges, name, most)

    assert db.pull(direction="directed", **source) == expected


@pytest.mark.parametrize("weight", [None, "w"])
def test_run_of_nodes_with_no_edge_of_their_own_is_read_once(db, monkeypatch, weight):
    db.add([(0, product, 1) for product in range(1, 30)])
    runs, original = [], edges.EdgeReader._from

    def counted(reader, rows, slots):
        runs.append(rows)
        return original(reader, rows, slots)

    monkeypatch.setattr(edges, "NODES_PER_CHUNK", 10)
    monkeypatch.setattr(edges.EdgeReader, "_from", counted)

    assert len(db.pull(weight=weight)) == 29
    assert len(runs) == 3


def test_path_becomes_one_edge_weighted_by_the_hops_that_have_a_weight(db):
    db(SHOP)

    pulled = db.pull(nodes=SHOP_NODES, relationships=[PATH], weight="w")

    assert pulled == {("ann", "tea"): 5, ("ann", "jam"): 1, ("bob", "jam"): 1}


def test_each_type_has_its_own_factor(db):
    db(SHOP)

    pulled = db.pull(nodes=SHOP_NODES, relationships={PATH: 2, "VIEWED": 0.25})

    assert pulled == {("ann", "tea"): 4, ("ann", "jam"): 2, ("bob", "jam"): 2, ("bob", "tea"): 0.25}


def test_symmetric_path_counts_each_shared_node_once_and_avoids_hubs(db):
    db.add([("a", "x"), ("b", "x"), *((key, "hub") for key in "abcde")], target_label="Device")
    shared = ["(:N)-[:R]->(:Device)<-[:R]-(:N)"]
    context = Context()

    assert db.pull(relationships=shared)["a", "b"] == 2
    assert db.pull(context, relationships=shared, max_degree=4) == {("a", "b"): 1}
    assert "1 Device nodes above max_degree" in context.notes[0]


def test_max_degree_leaves_hubs_out_and_names_them(db):
    db.add([("a", "b"), *(("hub", key) for key in "abcd")])

    report = db.run(max_degree=3)

    assert set(db.values()) == {"a", "b"}
    assert report.hubs == 1
    assert "N 'hub' (4)" in report.notes[0]


def test_where_filters_nodes_and_takes_parameters(db):
    db.add(nx.path_graph(5).edges)

    pulled = db.pull(where={"N": "n.k < $most // small ones"}, parameters={"most": 3})

    assert pulled == {(0, 1): 1, (1, 2): 1}


@pytest.mark.parametrize("source", [{"weight": "w"}, {"query": QUERY}], ids=["type", "query"])
class TestWeights:
    def test_zero_is_no_edge_and_null_is_one(self, db, source):
        db.add([("a", "b", 0), ("b", "c", None), ("c", "d", 2)])
        context = Context()

        assert db.pull(context, **source) == {("b", "c"): 1, ("c", "d"): 2}
        assert context.notes == ["Edges with no weight count as 1; there are 1."]

    @pytest.mark.parametrize("weight", [-2, "3", math.nan, math.inf, [1.0]], ids=str)
    def test_bad_one_is_refused_by_its_edge_and_nothing_is_written(self, db, source, weight):
        db.add([("a", "b", 1), ("b", "c", weight)])

        with pytest.raises(DataError, match="from N 'b' to N 'c' has the weight"):
            db.run(**source)
        assert not db.values()


def test_keys_stay_as_typed(db):
    keys = ["007", "7", 7, "NAN", "null", 2.5]
    db.add(pairwise(keys))

    db.run()

    assert sorted(map(repr, db.values())) == sorted(map(repr, keys))


def test_labels_keep_equal_keys_apart(db):
    db.add([(7, 7), (7, 8), (9, 8)], "Customer", "Product")

    report = db.run(nodes=SHOP_NODES)

    assert (report.nodes, report.edges) == (4, 3)
    assert db.values(label="Customer")[7] != db.values(label="Product")[7]


def test_repeated_and_missing_keys_are_named_and_never_merged(db):
    db.add(nx.path_graph(20).edges)
    db("MATCH (n:N {k: 3}) SET n.k = 2")
    ((keyless,),) = db("MATCH (n:N {k: 10}) REMOVE n.k RETURN elementId(n)")

    report = db.run()

    assert set(db.values()) == set(range(20)) - {2, 3, 10}
    assert report.bad_keys == 3
    assert f"1 with no k (element id {keyless}) and 2 with a repeated k (2)" in report.notes[0]


def test_many_bad_keys_fail_the_run(db):
    db.add(nx.path_graph(40).edges)
    db("MATCH (n:N) WHERE n.k >= 20 SET n.k = 'same'")

    with pytest.raises(DataError, match=r"20 with a repeated k \('same'\)"):
        db.run()


@pytest.mark.parametrize("keys", [[1, 2, "5", "6", 3, "4"], list("abcdefg")], ids=str)
def test_small_pages_lose_no_node(db, monkeypatch, keys):
    monkeypatch.setattr(scan, "NODES_PER_PAGE", 3)
    db.add(pairwise(keys))

    db.run()

    assert set(db.values()) == set(keys)


def test_repeated_key_across_two_pages_is_seen(db, monkeypatch):
    monkeypatch.setattr(scan, "NODES_PER_PAGE", 3)
    db("UNWIND ['a', 'b', 'c', 'c', 'd'] AS k CREATE (:N {k: k})")
    db("MATCH (a:N), (b:N) WHERE a <> b CREATE (a)-[:R]->(b)")

    assert db.run().bad_keys == 2
    assert set(db.values()) == {"a", "b", "d"}


def test_deletes_between_pages_lose_no_surviving_node(db, monkeypatch):
    monkeypatch.setattr(scan, "NODES_PER_PAGE", 10)
    db("UNWIND range(0, 39) AS k CREATE (:N {k: k})")
    read, pages = db.database.read, []

    def delete_after_the_first_page(query, **parameters):
        rows = read(query, **parameters)
        if not pages:
            pages.append(db("MATCH (n:N) WHERE n.k IN $keys DELETE n", keys=rows[0][1][:5]))
        return rows

    monkeypatch.setattr(db.database, "read", delete_after_the_first_page)
    found = scan.scan_label(db.database, "N", "true", "n.k", {})

    assert set(found.values()) >= {key for (key,) in db("MATCH (n:N) RETURN n.k")}


def test_node_with_two_of_the_labels_is_one_node(db):
    db("CREATE (:Person:Author {k: 1})-[:R]->(:Person {k: 2})-[:R]->(:Author {k: 3})")

    report = db.run(nodes={"Person": "k", "Author": "k"})

    assert (report.nodes, report.edges, report.vectors.written) == (3, 2, 3)


def test_composite_key(db):
    db("CREATE (:N {k: 'a', t: 1})-[:R]->(:N {k: 'a', t: 2})-[:R]->(:N {k: 'b', t: 1})")

    assert db.pull(nodes={"N": ["k", "t"]}) == {(("a", 1), ("a", 2)): 1, (("a", 2), ("b", 1)): 1}
    assert db.run(nodes={"N": ["k", "t"]}).vectors.written == 3


def test_query_may_aggregate_and_take_parameters(db):
    db(SHOP)
    query = (
        "MATCH (a:Customer)-[:PLACED]->()-[r]->(b) WHERE r.w >= $least "
        "RETURN a AS source, b AS target, count(*) AS weight;"
    )

    assert db.pull(nodes=SHOP_NODES, query=query, parameters={"least": 2}) == {("ann", "tea"): 2}


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("MATCH (a)-->(b) SET a.x = 1 RETURN a AS source, b AS target", "may only read"),
        ("MATCH (a)-->(b) RETURN a, b", "returns a, b"),
        ("MATCH (a)-->(b) RETURN a AS source, b AS target, 1 AS wieght", "Did you mean 'weight'"),
        ("MATCH (a)-->(b) RETURN a.k AS source, b.k AS target", "must be nodes"),
        ("MATCH (a)-->(b RETURN a", "not valid"),
        ("MATCH (a)-->(b) WHERE a.k = $x RETURN a AS source, b AS target", "x"),
    ],
)
def test_unusable_query_is_refused_and_changes_nothing(db, query, message):
    db.add([("a", "b")])
    before = db.snapshot()

    with pytest.raises(ConfigurationError, match=message):
        db.run(query=query)
    assert db.snapshot() == before


def test_own_records_never_enter_a_graph(db):
    db.add([("a", "b")])
    db.run()
    everything = "MATCH (a), (b) WHERE a <> b RETURN a AS source, b AS target"

    assert db.pull(query=everything) == {("a", "b"): 2}


@pytest.mark.parametrize("name", ["with space", "back`tick", r"\u0060) DELETE n //", "{{label}}"])
def test_any_name_stays_a_name(db, name):
    quoted = "`" + name.replace("\\", "\\u005C").replace("`", "``") + "`"
    first, second = (f":{quoted} {{{quoted}: {value}}}" for value in (1, 2))
    db(f"CREATE ({first})-[{second}]->({second})")
    settings = {"nodes": {name: name}, "relationships": [name], "weight": name}

    db.run(name=name, property=f"{name}!", **settings)

    rows = db("MATCH (n) WHERE $name IN labels(n) RETURN size(n[$name + '!'])", name=name)
    assert rows == [[8], [8]]
    assert db.pull(**settings) == {(1, 2): 2}


def test_edge_to_a_node_created_during_the_pull_is_left_out(db, monkeypatch):
    db.add([("a", "b")])
    original = edges.EdgeReader.by_pattern

    def add_first(*arguments):
        db.add([("a", "new")])
        return original(*arguments)

    monkeypatch.setattr(edges.EdgeReader, "by_pattern", add_first)

    assert db.pull() == {("a", "b"): 1}


@pytest.mark.large
def test_node_with_three_million_relationships_fits_a_small_heap(db):
    db("CREATE (:N {k: -1}) WITH 1 AS one UNWIND range(1, 1000) AS k CREATE (:N {k: k})")
    for _ in range(30):
        db(
            "MATCH (hub:N {k: -1}), (n:N) WHERE n.k > 0 UNWIND range(1, 100) AS copy "
            "CREATE (hub)-[:R]->(n)"
        )

    assert db.pull() == {(-1, key): 3000 for key in range(1, 1001)}
