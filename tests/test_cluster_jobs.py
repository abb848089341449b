"""Points and clusters through jobs, files and the command."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score

from graphembed_service import KernelPCA, cluster_members, cluster_of, cluster_sizes, similar
from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError, DataError
from graphembed_service.files.point_table import read_points
from tests.scratch import job

BLOBS, MEMBER = make_blobs([50, 40, 30], centers=[[0, 0], [20, 0], [0, 20]], random_state=0)
POINTS = {"relationships": [], "points": ["x", "y"]}


def add_points(db, points, start=0):
    db(
        "UNWIND range(0, size($rows) - 1) AS at "
        "CREATE (:N {k: $start + at, x: $rows[at][0], y: $rows[at][1]})",
        rows=np.asarray(points).tolist(),
        start=start,
    )


@pytest.mark.parametrize("method", ["spectral-clustering", "kernel-kmeans"])
def test_job_finds_the_count_and_writes_an_id_to_each_point(db, method):
    add_points(db, BLOBS)
    clustering = job(method=method, **POINTS)

    report = db.run(method=method, **POINTS)

    ids = db.matrix()[1]
    assert (report.clusters, adjusted_rand_score(MEMBER, ids)) == (3, 1)
    assert cluster_sizes(clustering, db.database) == {0: 50, 1: 40, 2: 30}
    assert cluster_of(clustering, db.database, "7") == ids[7]
    assert cluster_members(clustering, db.database, 2) == [("N", k) for k in np.where(ids == 2)[0]]
    assert db.run(method=method, **POINTS).cluster_ids.unchanged == 120


def test_ids_keep_their_meaning_and_a_retired_one_is_not_used_again(db):
    settings = {"method": "spectral-clustering", **POINTS}
    add_points(db, BLOBS)
    db.run(**settings)
    before = db.values()
    db("MATCH (n:N {v: 2}) DELETE n")
    db.run(**settings)
    add_points(db, np.random.default_rng(0).normal(40, 1, (90, 2)), start=1000)

    db.run(**settings)

    assert db.values() == {k: c for k, c in before.items() if c != 2} | dict.fromkeys(
        range(1000, 1090), 3
    )


def test_node_that_the_user_moved_to_another_cluster_stays_there(db):
    settings = {"method": "spectral-clustering", **POINTS}
    add_points(db, BLOBS)
    db.run(**settings)
    ((moved,),) = db("MATCH (n:N {k: 0}) SET n.v = (n.v + 1) % 3 RETURN n.v")

    assert db.run(**settings).cluster_ids.foreign == 1
    assert db.values()[0] == moved


@pytest.mark.parametrize(
    "settings", [{"method": "spectral-clustering"}, {"clusters": True}], ids=str
)
def test_communities_of_a_graph_or_of_its_vectors(db, settings):
    db.add(nx.planted_partition_graph(4, 40, 0.5, 0.01, seed=0).edges)

    report = db.run(**{"method": {"dimensions": 8}} | settings)

    ids = db.matrix("test_cluster" if report.vectors else "v")[1]
    assert adjusted_rand_score(np.arange(160) // 40, ids) == 1


@pytest.mark.parametrize("method", ["kernel-pca", "netmf", "laplacian-eigenmaps"])
def test_any_method_embeds_points(db, method):
    add_points(db, BLOBS)
    settings = {"method": {"name": method, "dimensions": 8}, **POINTS}

    db.run(**settings)

    for key in (0, 1, 2):
        found = similar(job(**settings), db.database, key, top=5).results
        assert {MEMBER[match.key] for match in found} == {MEMBER[key]}


def test_similarity_graph_is_written_back_and_follows_the_points(db):
    add_points(db, [[0, 0], [0, 1], [0, 3], [0, 4]])
    points = {
        "properties": ["x", "y"],
        "kernel": "threshold",
        "radius": 1.5,
        "relationship": "NEAR",
    }
    links = "MATCH (a)-[r:NEAR]->(b) RETURN a.k, b.k, r.weight ORDER BY a.k, b.k"

    assert db.run(relationships=[], points=points).relationships == 2
    assert db(links) == [[0, 1, 1], [2, 3, 1]]
    db("MATCH (n:N {k: 1}) SET n.y = 2")
    db("MATCH (a:N {k: 0}), (b:N {k: 3}) CREATE (a)-[:NEAR {weight: 9}]->(b)")
    db.run(relationships=[], points=points)
    assert db(links) == [[0, 3, 9], [1, 2, 1], [2, 3, 1]]
    db.run(**POINTS)
    assert db(links) == [[0, 3, 9]]


def test_type_that_the_user_has_is_refused(db):
    add_points(db, BLOBS)
    db.add([(0, 1)])

    with pytest.raises(ConfigurationError, match="R relationships that graphembed did not write"):
        db.run(relationships=[], points={"properties": ["x"], "relationship": "R"})


@pytest.mark.parametrize("value", [None, "far", [1.0, 2.0], float("nan")], ids=str)
def test_unusable_property_names_its_node(db, value):
    add_points(db, BLOBS)
    db("MATCH (n:N {k: 17}) SET n.y = $value", value=value)

    with pytest.raises(DataError, match=r"N 17\b.*'y'"):
        db.run(**POINTS)


def test_cluster_command_keeps_the_rows_order_and_ignores_the_known_answer(cli):
    points, member = make_moons(300, noise=0.05, random_state=0)
    decoy = np.random.default_rng(0).integers(0, 50, 300)
    pd.DataFrame(points, columns=["x", "y"]).assign(label=decoy).to_csv("in.csv", index=False)

    outcome = cli("cluster", "in.csv", "--points", "--clusters", "2", "--output", "out.csv")

    written = pd.read_csv("out.csv")
    assert list(written) == ["node", "cluster"]
    assert written["node"].tolist() == list(range(300))
    assert adjusted_rand_score(member, written["cluster"]) == 1
    assert "Ignored columns: 'label'" in outcome.err


def test_cluster_command_cuts_an_edge_list(cli):
    nx.write_edgelist(nx.barbell_graph(10, 0), "in.txt", data=False)

    report = cli("cluster", "in.txt", "-o", "out.parquet", "--json").json()

    written = pd.read_parquet("out.parquet")
    assert report["clusters"] == 2
    assert adjusted_rand_score(written["node"].astype(int) // 10, written["cluster"]) == 1


def test_embed_command_takes_points(cli):
    np.savetxt("in.txt", BLOBS)
    kernel = ["--method", "kernel-pca", "--dimensions", "3", "--kernel", "polynomial"]

    assert cli("embed", "in.txt", "--points", *kernel, "-o", "out.npz").code == 0
    assert cli("embed", "in.txt", "--points", "--neighbours", "4", "-o", "out.csv").code == 0

    expected = KernelPCA(dimensions=3, kernel="polynomial").fit_transform(BLOBS)
    with np.load("out.npz") as written:
        assert_allclose(written["vectors"], expected)


def test_spectrum_of_a_file_and_of_a_job(cli, db, logged_in):
    edges = [(0, 0, 1), (1, 1, 1), (2, 2, 1), (3, 3, 1), (0, 1, 0.8), (2, 3, 0.5)]
    db.add(edges)
    pd.DataFrame(edges, columns=["source", "target", "weight"]).to_csv("s.csv", index=False)
    Path("graphembed.toml").write_text('[jobs.s]\nnodes={N="k"}\nrelationships=["R"]\nweight="w"')

    for source in ("s.csv", "s"):
        of_l = cli("spectrum", source, "--json").json()
        of_s = cli("spectrum", source, "--matrix", "similarity", "--json").json()

        assert_allclose(of_l["eigenvalues"], [0, 0, 1, 1.6], atol=1e-6)
        assert_allclose(of_s["eigenvalues"], [1.8, 1.5, 0.5, 0.2], atol=1e-6)
        assert_allclose(of_s["ratios"], [1.2, 3, 2.5], rtol=1e-5)
        assert (of_l["components"], of_l["clusters"], of_l["ratios"][:2]) == (2, 2, [None, None])
    assert "Suggested clusters: 2" in cli("spectrum", "s", "--plot", "s.svg").out
    assert "<svg" in Path("s.svg").read_text()


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.5,2\n-3,4e1\n",
        "1.5 2\n-3\t40\n",
        "\ufeffX;Y\r\n1,5;2\r\n;\r\n-3;40\r\n",
        "Survey of 2026,\n\nx,y\n1.5,2\n-3,40\n",
        ",x,y\n0,1.5,2\n1,-3,40\n",
        "x,y,kind\n1.5,2,cat\n-3,40,cat\n",
        '"x", "y"\n"1.5", "2"\n"-3", "40"\n',
    ],
)
def test_points_as_people_save_them(tmp_path, text):
    (path := tmp_path / "points.csv").write_bytes(text.encode())

    points = read_points(path, Context())

    assert points.values.tolist() == [[1.5, 2], [-3, 40]]
    assert list(map(str, points.keys)) == ["0", "1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n3,\n", "line 3 has the y value ''"),
        ("x,y\n1,2\n3,n/a\n", "line 3 has the y value 'n/a'"),
        ("x,y\n1,2\n3,4,5\n", "line 3 has 3 cells"),
        ("0,1\n0.5,0.25\n", "could be a header or a point"),
        ("x\n1,5\n2,5\n", "fewer cells"),
        ("name,x\nann,1\nann,2\nbob,nan\n", "missing value"),
    ],
)
def test_unusable_table_of_points_names_the_place(tmp_path, text, message):
    (path := tmp_path / "points.csv").write_text(text)

    with pytest.raises(DataError, match=message):
        read_points(path, Context())


@pytest.mark.parametrize(("last", "count"), [("Total,4,6", 2), ("Total,4,7", 3), ("c,4,6", 3)])
def test_row_of_totals_is_no_point(tmp_path, last, count):
    (path := tmp_path / "points.csv").write_text(f"name,x,y\na,1,2\nb,3,4\n{last}\n")

    assert read_points(path, Context()).n_nodes == count
