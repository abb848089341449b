"""Recall@10 and time of the queries against an exact search: `python -m benchmarks.search 2026`."""

import sys
from dataclasses import replace
from statistics import median
from time import perf_counter

import numpy as np
from scipy.sparse import block_array

from benchmarks.datasets import largest_component, read_edges, simple_graph
from benchmarks.factorization import ratings, split
from benchmarks.harness import header, row
from benchmarks.server import job_on, load, read_vectors, server
from graphembed_service import Database, Job, recommend, run_job, similar
from graphembed_service.analysis.recall import recall_at
from graphembed_service.core.decoder import similarity_decoder
from graphembed_service.core.embedding import Geometry
from graphembed_service.core.graph import Graph
from graphembed_service.numerics.decoders import score

QUERIES = 200
PLAIN = "CYPHER 5 CALL db.index.vector.queryNodes($index, 10, $vector) YIELD node RETURN node.key"


def measure(database: Database, name: str, graph: Graph, method: str, **settings: str) -> None:
    job = job_on(name, method=method, **settings)
    index = run_job(job, database).indexes[name]
    vectors, geometry = read_vectors(database, name, "v", graph), job.method.geometry
    asked = np.random.default_rng(0).choice(graph.n_nodes, QUERIES, replace=False)
    scores = np.array([score(similarity_decoder(geometry), vectors[at], vectors) for at in asked])
    rows = {key: at for at, key in enumerate(graph.keys.tolist())}

    plain: object = ""
    if geometry is not Geometry.HYPERBOLIC:
        answers = [database.read(PLAIN, index=index, vector=vectors[at]) for at in asked]
        plain = recall_at(10, scores, [np.array([rows[key] for (key,) in a]) for a in answers])
    scores[np.arange(QUERIES), asked] = -np.inf
    found, seconds = [], []
    for at in asked:
        started = perf_counter()
        matches = similar(job, database, graph.keys[at]).results
        seconds.append(perf_counter() - started)
        found.append(np.array([rows[match.key] for match in matches]))
    row(name, method, recall_at(10, scores, found), plain, 1000 * median(seconds))


def movielens(database: Database) -> None:
    known, held_out = split(ratings().sign(), seed=0)
    users = known.shape[0]
    graph = Graph.from_matrix(block_array([[None, known], [known.T, None]], format="csr"))
    load(database, "Film", replace(graph, directed=False))
    database.write("MATCH (n:Film) WHERE n.key < $users REMOVE n:Film SET n:User", users=users)
    nodes = {"User": "key", "Film": "key"}
    job = Job(name="films", nodes=nodes, relationships=["Film"], method="factorization")
    run_job(job, database)
    recalls, seconds = [], []
    for user in np.flatnonzero(held_out.count_nonzero(axis=1)).tolist():
        started = perf_counter()
        films = [match.key - users for match in recommend(job, database, user, top=20).results]
        seconds.append(perf_counter() - started)
        recalls.append(np.isin(held_out[[user]].indices, films).mean())
    header("recommend", "Recall@20", "ms")
    row("MovieLens", float(np.mean(recalls)), 1000 * median(seconds))


if __name__ == "__main__":
    with server(*sys.argv[1:]) as database:
        header("Graph", "Method", "similar", "A plain index query for 10", "similar, ms")
        graphs = {
            name: largest_component(simple_graph(name))
            for name in ("blogcatalog", "facebook-pages", "dblp")
        }
        for name, graph in (graphs | {"all of dblp": simple_graph("dblp")}).items():
            load(database, name, graph)
            for method in ["netmf"] + ["laplacian-eigenmaps", "fastrp"] * (name == "dblp"):
                measure(database, name, graph, method)
        load(
            database, "nouns", nouns := Graph.from_edges(read_edges("wordnet-nouns"), directed=True)
        )
        measure(database, "nouns", nouns, "poincare", direction="directed")
        movielens(database)
