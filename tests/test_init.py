"""`init`, `check` and `export`, on a real Neo4j."""

import shlex
import tomllib
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from graphembed_service import export_job, load_job
from graphembed_service.jobs import check
from tests.graphs import communities

pytestmark = pytest.mark.usefixtures("logged_in")

ORDERS = """
UNWIND range(0, 19) AS p CREATE (:Product {{sku: 'p' + p, shelf: p % 2}})-[:IN]->(:Brand {{n: p}})
WITH count(*) AS done UNWIND range(0, 29) AS c CREATE (customer:Customer {{email: 'c' + c}})
WITH c, customer UNWIND range(0, 1) AS o CREATE {owning}
WITH c, o, order UNWIND range(0, 2) AS line
MATCH (p:Product {{sku: 'p' + (c + 7 * o + 3 * line) % 20}})
CREATE {holding}
"""
JOB = """[jobs.a]
nodes = { N = "k" }
relationships = ["R"]
method = { name = "fastrp", dimensions = 4 }
"""


def init(cli):
    """Follow what `init` prints, and return its job."""
    outcome = cli("init")
    assert outcome.code == 0, outcome.err
    for line in outcome.out.splitlines()[-2:]:
        followed = cli(*shlex.split(line)[1:])
        assert followed.code == 0, followed.err
    (job,) = tomllib.loads(Path("graphembed.toml").read_text("utf-8"))["jobs"].values()
    return job


@pytest.mark.parametrize(
    ("owning", "holding", "path"),
    [
        (
            "(customer)-[:PLACED]->(order:Order)",
            "(order)-[:HAS]->(p)",
            "-[:PLACED]->(:Order)-[:HAS]->",
        ),
        ("(customer)<-[:BY]-(order:Order)", "(order)-[:HAS]->(p)", "<-[:BY]-(:Order)-[:HAS]->"),
        (
            "(customer)-[:GAB]->(order:Auftrag)",
            "(order)-[:HAT]->(p)",
            "-[:GAB]->(:Auftrag)-[:HAT]->",
        ),
        (
            "(customer)-[:PLACED]->(order:Order)",
            "(order)-[:HAS]->(:Line)-[:OF]->(p)",
            "-[:PLACED]->(:Order)-[:HAS]->(:Line)-[:OF]->",
        ),
    ],
)
def test_orders_become_a_path_and_only_new_products_are_recommended(db, cli, owning, holding, path):
    db(ORDERS.format(owning=owning, holding=holding))

    job = init(cli)

    assert job["relationships"] == [f"(:Customer){path}(:Product)"]
    assert (job["nodes"], job["method"]) == (
        {"Customer": "email", "Product": "sku"},
        "factorization",
    )
    found = cli("recommend", "product", "c0", "--top", 50, "--json").json()["results"]
    assert {each["key"] for each in found} == {f"p{p}" for p in {*range(20)} - {0, 3, 6, 7, 10, 13}}


def test_customers_city_makes_no_path(db, cli):
    db.add(((c, (c + step) % 15) for c in range(40) for step in (0, 1, 5)), "Customer", "Product")
    db("MATCH (c:Customer) MERGE (city:City {k: c.k % 3}) CREATE (c)-[:LIVES_IN]->(city)")

    assert init(cli)["relationships"] == ["R"]
    assert '# relationships = ["LIVES_IN"]' in Path("graphembed.toml").read_text()


TREE = nx.bfs_tree(nx.balanced_tree(3, 3), 0)


@pytest.mark.parametrize(
    ("edges", "method", "relationship"),
    [
        (TREE.reverse().edges, "poincare", "R"),
        (TREE.edges, "poincare", "(:N)<-[:R]-(:N)"),
        (communities(2, 30).edges, "netmf", "R"),
        (nx.path_graph(30).edges, "netmf", "R"),
        (nx.complete_bipartite_graph(5, 7).edges, "factorization", "R"),
    ],
    ids=["to parents", "to children", "communities", "chain", "two sides"],
)
def test_method_suits_the_shape(db, cli, edges, method, relationship):
    db.add(edges)

    job = init(cli)

    assert (job["method"], job["relationships"]) == (method, [relationship])


def test_odd_names_a_composite_key_a_bad_weight_and_a_taken_property_still_run(db, cli):
    db(
        'UNWIND range(0, 19) AS k CREATE (:`My "la``bel\n`:Extra '
        "{`a b`: k % 5, c: k / 5, my_la_bel_embedding: 1}) "
        "WITH count(*) AS done MATCH (a:Extra), (b:Extra) WHERE a.c = b.c AND a <> b "
        "CREATE (a)-[:`odd]\n[jobs.x` {weight: -1, rating: 2}]->(b)"
    )
    db("MATCH (n:Extra) REMOVE n:Extra")

    job = init(cli)

    assert (job["nodes"], job["weight"]) == ({'My "la`bel\n': ["a b", "c"]}, "rating")
    assert db("MATCH (n) RETURN sum(n.my_la_bel_embedding)") == [[20]]


def test_init_says_why_it_has_nothing_and_never_overwrites(db, cli):
    assert "Load a graph first" in cli("init").err
    db("CREATE (:N)-[:R]->(:N)")
    assert "No property tells the nodes of N apart" in cli("init").err
    Path("graphembed.toml").write_text("mine")

    assert (cli("init").code, Path("graphembed.toml").read_text()) == (2, "mine")


def test_check_reports_on_every_job_and_its_index_statement_mends(db, cli):
    db.add(nx.cycle_graph(30).edges)
    broken = JOB.replace("jobs.a", "jobs.b").replace('"R"', '"r"')
    Path("graphembed.toml").write_text(broken + JOB + 'schedule = "30 2 * * sun"')

    outcome = cli("check")

    assert outcome.code == 2
    for text in ("Did you mean 'R'?", "30 nodes, 30 edges", "At 02:30 on Sunday", " at 02:30 UTC"):
        assert text in outcome.out
    assert db("MATCH (n) RETURN count(n)") == [[30]]
    db(cli("check", "a", "--json").json()[0]["missing_indexes"][0]["statement"])
    assert not cli("check", "a", "--json").json()[0]["missing_indexes"]


def test_check_expects_less_memory_for_a_graph_in_pieces(db, cli):
    db.add(nx.cycle_graph(300).edges)
    Path("graphembed.toml").write_text(JOB.replace('"fastrp", dimensions = 4', '"netmf"'))
    (whole,) = cli("check", "--json").json()
    db("MATCH (n:N)-[r]-(m:N) WHERE n.k % 30 = 0 AND m.k = n.k + 1 DELETE r")

    (cut,) = cli("check", "--json").json()

    saved = 1e9 * (whole["gigabytes"] - cut["gigabytes"])
    assert saved > 300 * 4 * 128  # More than a set of vectors, and far more than ten edges.


def test_check_says_when_the_poll_cannot_keep_up_and_what_a_timestamp_needs(db, cli, monkeypatch):
    db.add(nx.cycle_graph(30).edges)
    Path("graphembed.toml").write_text(JOB)
    assert "cannot keep up" not in cli("check").out
    monkeypatch.setattr(check, "perf_counter", iter(range(0, 99, 3)).__next__)
    assert (
        "cannot keep up: a new node may wait 12 s. Name an indexed `timestamp`" in cli("check").out
    )

    Path("graphembed.toml").write_text(JOB + 'placement = { timestamp = "at" }')
    assert "No node has the timestamp 'at'" in cli("check").out
    db("MATCH (n:N) SET n.at = datetime()")
    assert "the poll for new nodes: CREATE INDEX FOR (n:`N`) ON (n.`at`)" in cli("check").out


def test_export_gives_the_stored_values_in_each_format(db, cli):
    db.add([("007", 7), ("a b", 7), ("a b", 8)], "N", "M")
    Path("graphembed.toml").write_text(JOB.replace('N = "k"', 'N = "k", M = "k"') + "clusters = 2")
    assert "Run it first" in cli("export", "a", "-o", "v.csv").err
    cli("run", "a")
    keys, vectors = db.matrix("a_embedding")

    for name in ("v.csv", "v.parquet", "v.npz", "v.vec"):
        assert cli("export", "a", "--label", "N", "-o", name).code == 0

    for table in (pd.read_csv("v.csv", dtype={"node": str}), pd.read_parquet("v.parquet")):
        assert table["node"].tolist() == keys
        assert_array_equal(table.iloc[:, 1:].to_numpy(np.float32), vectors)
    with np.load("v.npz") as arrays:
        assert_array_equal(arrays["vectors"], vectors)
    size, *rows = map(str.split, Path("v.vec").read_text().splitlines())
    assert (size, [row[0] for row in rows]) == (["2", "4"], ["007", "a_b"])
    assert_array_equal(np.array([row[1:] for row in rows], np.float32), vectors)
    assert (
        f"M:7,{db.values('a_cluster', 'M')[7]}" in cli("export", "a", "--clusters", "-o", "-").out
    )
    assert_array_equal(export_job(load_job("a"), db.database).to_pandas().loc["N"], vectors)
