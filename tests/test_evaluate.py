"""`graphembed evaluate`, and its measures against independent ones."""

import tomllib
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import average_precision_score, roc_auc_score

from graphembed_service.analysis.link_prediction import Split
from graphembed_service.analysis.reconstruction import reconstruction
from graphembed_service.core.context import Context
from graphembed_service.core.decoder import Decoder
from graphembed_service.jobs.settings import make_method
from graphembed_service.methods.inputs import as_graph
from graphembed_service.numerics.decoders import as_products, score
from tests.graphs import communities


def graph_of(graph):
    return as_graph(graph, None, Context())


@given(st.integers(0, 99), st.booleans())
def test_held_out_edges_leave_no_trace_and_cut_nothing(seed, directed):
    graph = graph_of(nx.gnm_random_graph(60, 200, seed=seed, directed=directed))

    split = Split.of(graph, 0.2, np.zeros(60, int))

    training = split.training.undirected().adjacency
    assert not training[split.sources].multiply(split.held_out).nnz
    assert split.held_out.nnz >= 30
    assert connected_components(training)[0] == connected_components(graph.adjacency, False)[0]


@pytest.mark.parametrize("decoder", [each for each in Decoder if each is not Decoder.SOFTMAX])
def test_products_rank_as_the_decoder_does(decoder):
    vectors = np.random.default_rng(0).uniform(-0.45, 0.45, (30, 4))

    left, right = as_products(decoder, vectors)

    expected = [np.argsort(score(decoder, vector, vectors)) for vector in vectors]
    assert (np.argsort(left @ right.T) == expected).all()


def test_auc_and_map_agree_with_scikit_learn():
    graph = graph_of(communities(3, 30))
    left, right = np.random.default_rng(0).normal(size=(2, 90, 3))
    scores, split = left @ right.T, Split.of(graph, 0.2, np.zeros(90, int))
    aucs, pairs, precisions = [], [], []
    for row, source in enumerate(split.sources):
        is_open = split.known[[row]].toarray()[0] == 0
        truth = split.held_out[[row]].toarray()[0][is_open] > 0
        aucs.append(roc_auc_score(truth, scores[source][is_open]))
        pairs.append(truth.sum() * (~truth).sum())
    for node, truth in enumerate(graph.adjacency.toarray() > 0):
        precisions.append(
            average_precision_score(np.delete(truth, node), np.delete(scores[node], node))
        )

    assert split.auc(left, right) == pytest.approx(np.average(aucs, weights=pairs))
    found = reconstruction(graph, (left, right)).mean_average_precision
    assert found == pytest.approx(np.mean(precisions))


@pytest.mark.parametrize("head", ["", "node,label\n", "Groups\n\nNode,Label\n", "id,group\n"])
def test_file_is_scored_beside_both_baselines(cli, head):
    nx.write_edgelist(communities(), "edges.txt", data=False)
    Path("labels.csv").write_text(head + "".join(f"{k},g{k // 50}\n" for k in range(300)))

    rows = cli(
        "evaluate", "edges.txt", "--labels", "labels.csv", "--dimensions", 8, "--json"
    ).json()["rows"]

    netmf, _, degree = (row["measures"] for row in rows)
    assert [row["method"] for row in rows] == ["netmf", "fastrp", "degree"]
    assert netmf["f1"] > 0.95 > 0.4 > degree["f1"]
    assert netmf["auc"] > 0.8 > 0.6 > degree["auc"]
    assert netmf["recall"] > 2 * degree["recall"]


def test_random_graph_scores_as_chance_does(cli):
    nx.write_edgelist(nx.gnm_random_graph(500, 3000, seed=0), "edges.txt", data=False)

    rows = cli("evaluate", "edges.txt", "--json").json()["rows"]

    assert all(abs(row["measures"]["auc"] - 0.5) < 0.06 for row in rows)


def test_comparison_on_a_tree_ranks_by_map_and_prints_a_line_that_loads(cli):
    nx.write_edgelist(nx.bfs_tree(nx.balanced_tree(3, 4), 0).reverse(), "tree.txt", data=False)

    text = cli("evaluate", "tree.txt", "--directed", "--compare").out

    assert "Best by map" in text
    assert make_method(tomllib.loads(text.splitlines()[-1])["method"]).name == "poincare"


def test_job_is_scored_by_a_property_and_nothing_is_written(db, cli, logged_in):
    db.add(communities().edges)
    db("MATCH (n:N) SET n.group = n.k / 50")
    job = 'nodes = { N = "k" }\nrelationships = ["R"]\nmethod = { name = "mds", dimensions = 8 }'
    Path("graphembed.toml").write_text(f"[jobs.a]\n{job}")

    ours, fastrp, _ = cli("evaluate", "a", "--label", "group", "--json").json()["rows"]

    assert ours["measures"]["f1"] > 0.9
    assert ours["measures"]["stress"] < fastrp["measures"]["stress"]
    assert db("MATCH (n) RETURN count(n), count(n.a_embedding)") == [[300, 0]]
    assert "Did you mean 'group'?" in cli("evaluate", "a", "--label", "grup").err
