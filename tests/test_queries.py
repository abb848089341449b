"""`similar`, `recommend` and pair scores in a real Neo4j, against dense computations."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from graphembed_service import recommend, score_pair, similar
from graphembed_service.core.decoder import Decoder
from graphembed_service.core.embedding import Geometry
from graphembed_service.core.errors import ConfigurationError, DataError
from graphembed_service.methods.registry import METHODS
from graphembed_service.store import search
from tests.scratch import job

KARATE = list(nx.karate_club_graph().edges)


def nearness(vectors, geometry):
    """Return each pair's score as the textbook has it; higher is nearer."""
    products = vectors @ vectors.T
    squares = np.diag(products)
    gaps = ((vectors[:, None] - vectors) ** 2).sum(axis=2)
    if geometry is Geometry.HYPERBOLIC:
        return -np.arccosh(1 + 2 * gaps / np.outer(1 - squares, 1 - squares))
    if geometry is Geometry.EUCLIDEAN:
        return -np.sqrt(gaps)
    return products / np.sqrt(np.outer(squares, squares))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("by_index", [False, True], ids=["scan", "index"])
def test_similar_ranks_by_the_methods_own_geometry(db, monkeypatch, method, by_index):
    if by_index:
        monkeypatch.setattr(search, "NUMBERS_FOR_EXACT", 0)
    settings = {"method": {"name": method, "dimensions": 6}}
    db.add(nx.barabasi_albert_graph(150, 2, seed=0).edges)
    db.run(**settings)
    scores = nearness(db.matrix()[1], METHODS[method].geometry)
    np.fill_diagonal(scores, -np.inf)

    for key in (0, 70, 149):
        found = similar(job(**settings), db.database, key, top=5).results

        assert_allclose([match.score for match in found], -np.sort(-scores[key])[:5], atol=1e-6)
        assert_allclose(
            [match.score for match in found], [scores[key, m.key] for m in found], atol=1e-6
        )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("direction", ["undirected", "directed"])
def test_python_and_cypher_decode_pairs_alike(db, method, direction):
    settings = {"method": {"name": method, "dimensions": 8}, "direction": direction}
    db.add(KARATE)
    db.run(**settings)
    fitted = METHODS[method](dimensions=8).fit(db.graph(**settings))
    pairs, compared = [(0, 1), (33, 2), (5, 5)], 0

    for decoder in [None, *Decoder]:
        try:
            expected = fitted.score_pairs(pairs, decoder)
        except ConfigurationError:
            with pytest.raises(ConfigurationError, match="no decoder"):
                score_pair(job(**settings), db.database, 0, 1, decoder=decoder)
            continue
        found = [score_pair(job(**settings), db.database, *p, decoder=decoder)[1] for p in pairs]
        assert_allclose(found, expected, rtol=1e-9, atol=1e-12, err_msg=str(decoder))
        compared += 1

    assert compared >= 5


def test_twins_do_not_spoil_the_index_for_other_nodes(db):
    ordinary = nx.powerlaw_cluster_graph(2000, 3, 0.3, seed=0)
    db.add([*((-twin, -1001) for twin in range(1, 1001)), (-1001, 1999), *ordinary.edges])
    report = db.run(method={"name": "fastrp", "dimensions": 32})
    keys, vectors = db.matrix()
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    rows = np.arange(1100, 3000, 19)
    scores = vectors[rows] @ vectors.T

    answers = db(
        "CYPHER 5 UNWIND $vectors AS vector RETURN COLLECT { "
        "CALL db.index.vector.queryNodes($index, 10, vector) YIELD node RETURN node.k }",
        vectors=vectors[rows],
        index=report.indexes["N"],
    )

    bars = np.sort(scores)[:, -10] - 1e-6
    hits = [
        scores[i, np.searchsorted(keys, found)] >= bars[i] for i, (found,) in enumerate(answers)
    ]
    # The order of the nodes' ids moves this between 0.95 and 1. Twins left equal give under 0.5.
    assert np.mean(hits) >= 0.9
    assert db("MATCH (job:_GraphEmbedOutput) RETURN job.indexRecall") == [[report.index_recall]]
    assert report.index_recall >= 0.95


def test_similar_skips_foreign_values_and_survives_a_dropped_index(db, monkeypatch):
    monkeypatch.setattr(search, "NUMBERS_FOR_EXACT", 0)
    db.add(KARATE)
    db(f"DROP INDEX {db.run().indexes['N']}")
    for key, value in enumerate(["text", [1.0], [0.0] * 8], start=1):
        db("MATCH (n:N {k: $key}) SET n.v = $value", key=key, value=value)

    found = similar(job(), db.database, 0, top=50).results

    assert {match.key for match in found} == set(range(4, 34))


def test_typed_key_finds_a_number_or_text_and_says_when_both_exist(db):
    db.add([(7, "007"), ("007", 8), (8, "8")])
    db.run()

    assert [similar(job(), db.database, key).key for key in ("7", "007", '"8"', "[8]")] == [
        7,
        "007",
        "8",
        8,
    ]
    with pytest.raises(ConfigurationError, match="names N '8' and N 8"):
        similar(job(), db.database, "8")


def test_missing_job_node_or_vector_each_say_so(db):
    db.add(["ab"])
    with pytest.raises(DataError, match="no vectors yet"):
        similar(job(), db.database, "a")
    db.run()
    db.add(["ac"])

    with pytest.raises(DataError, match=r"No node has 'z'.* Keys look like"):
        similar(job(), db.database, "z")
    with pytest.raises(DataError, match="N 'c' has no v: it is newer"):
        similar(job(), db.database, "c")


@pytest.mark.parametrize("by_index", [False, True], ids=["scan", "index"])
@pytest.mark.parametrize(
    "source",
    [
        {"relationships": ["(:Customer)-[:PLACED]->(:Order)-[:CONTAINS]->(:Product)"]},
        {"query": "MATCH (a)-[:PLACED]->()-[:CONTAINS]->(b) RETURN a AS source, b AS target"},
    ],
    ids=["path", "query"],
)
def test_recommend_gives_unbought_products_from_the_customers_shelf(
    db, monkeypatch, source, by_index
):
    if by_index:
        monkeypatch.setattr(search, "NUMBERS_FOR_EXACT", 0)
    rng = np.random.default_rng(0)
    baskets = [(10 * (k % 4) + rng.choice(10, 5, replace=False)).tolist() for k in range(120)]
    baskets[1:4] = [[0, 10], [10, 20], [20, 30]]
    db("UNWIND range(0, 39) AS k CREATE (:Product {k: k})")
    db(
        "UNWIND range(0, 119) AS k CREATE (:Customer {k: k})-[:PLACED]->(order:Order) WITH * "
        "MATCH (p:Product) WHERE p.k IN $baskets[k] CREATE (order)-[:CONTAINS]->(p)",
        baskets=baskets,
    )
    method = {"name": "factorization", "dimensions": 8}
    settings = {"nodes": {"Customer": "k", "Product": "k"}, "method": method, **source}
    db.run(**settings)

    found = recommend(job(**settings), db.database, 8, label="Product", top=5).results

    assert {match.label for match in found} == {"Product"}
    assert {match.key for match in found} == set(range(10)) - set(baskets[8])


class TestFeatures:
    def test_job_and_python_join_the_same_features(self, db):
        db.add(KARATE)
        db("MATCH (n:N) WHERE n.k <> 3 SET n.age = n.k % 7")
        ages = pd.Series({key: key % 7 for key in range(34) if key != 3}, name="age")
        expected = METHODS["fastrp"](dimensions=8).fit(db.graph(), features=ages)

        report = db.run(features=["age"])

        assert_allclose(db.matrix()[1], expected.embedding_[np.argsort(expected.nodes_)])
        assert report.dimensions == 9

    def test_vector_property_tells_structural_twins_apart(self, db):
        db.add(nx.star_graph(6).edges)
        db("MATCH (n:N) SET n.text = [n.k % 2, 1.0 - n.k % 2]")
        db.run(features=["text"])

        found = similar(job(), db.database, 1, top=2).results

        assert {match.key for match in found} == {3, 5}

    @pytest.mark.parametrize("value", ["tall", [1.0, 2.0, 3.0], ["a", "b"]], ids=str)
    def test_text_or_ragged_value_names_its_node(self, db, value):
        db.add(KARATE)
        db("MATCH (n:N) SET n.x = CASE n.k WHEN 20 THEN $value ELSE [1.0, n.k] END", value=value)

        with pytest.raises(DataError, match="N 20"):
            db.run(features=["x"])


@pytest.mark.parametrize("signature", ["pooled", "spectral"])
def test_groups_of_one_shape_are_similar(db, signature):
    shapes = [nx.cycle_graph(20), nx.star_graph(19), nx.cycle_graph(50), nx.star_graph(49)]
    db.add((100 * g + a, 100 * g + b) for g, shape in enumerate(shapes) for a, b in shape.edges)
    db("MATCH (n:N) SET n.team = n.k / 100")
    db("UNWIND range(0, 3) AS k CREATE (:Team {k: k})")
    groups = {"by": "team", "label": "Team", "key": "k", "signature": signature}

    db.run(groups=groups)

    nearest = [similar(job(groups=groups), db.database, key).results[0].key for key in range(4)]
    assert nearest == [2, 3, 0, 1]
    assert not db.values()


def test_concatenated_group_vector_has_a_part_for_each_member(db):
    db.add(["ab", "bc", "xy"])
    db("MATCH (n:N) SET n.team = n.k < 'x'")
    db("CREATE (:Team {k: true}), (:Team {k: false})")
    groups = {"by": "team", "label": "Team", "key": "k", "signature": "concatenated"}

    db.run(groups=groups | {"dimensions": 4})

    _, vectors = db.matrix(label="Team")
    assert vectors.reshape(2, 5, 4).any(axis=2).tolist() == [[0, 0, 0, 1, 1], [1, 1, 1, 0, 0]]


def test_shortlist_holds_the_longest_vectors_and_leaves_with_them(db):
    db.add(nx.barabasi_albert_graph(700, 3, seed=0).edges)
    listed = (
        "MATCH (r:_GraphEmbedOutput) UNWIND [k IN keys(r) WHERE k =~ 'shortlist[0-9]+'] AS name "
        "UNWIND r[name] AS id MATCH (n) WHERE elementId(n) = id RETURN n.k"
    )
    db.run(method={"name": "factorization", "dimensions": 8})
    keys, vectors = db.matrix()
    lengths = pd.Series(np.linalg.norm(vectors, axis=1), keys)
    found = [key for (key,) in db(listed)]

    assert len(found) == 500
    assert lengths[found].min() >= lengths.drop(found).max() - 1e-6
    db.run()
    assert not db(listed)
