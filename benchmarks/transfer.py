"""The pull and the write beside the plain ways. `--large` runs cnr-2000 through Neo4j instead."""

import sys
from statistics import median
from time import perf_counter

import numpy as np

from benchmarks.datasets import LABELLED, largest_component, read_edges, simple_graph
from benchmarks.harness import header, in_child, peak_gigabytes, row, timed
from benchmarks.server import job_on, load, server
from graphembed_service import Database, Job, connect, drop_job, run_job
from graphembed_service.core.context import Context
from graphembed_service.core.graph import Graph
from graphembed_service.store.pull import pull


def time_pull(database: Database, job: Job) -> float:
    return timed(lambda: pull(database, job.projection(), Context()))[0]


def plain_pull(database: Database, label: str) -> None:
    query = (
        f"MATCH (a:`{label}`)-[:`{label}`]->(b:`{label}`) RETURN a.key AS source, b.key AS target"
    )
    database.transact(lambda tx: [(r["source"], r["target"]) for r in tx.run(query)], writes=False)


def our_write(database: Database, label: str) -> float:
    drop_job(label, database)
    return run_job(job_on(label, method="fastrp"), database).timings["write"]


def plain_write(database: Database, label: str, graph: Graph) -> float:
    database.write(f"MATCH (n:`{label}`) REMOVE n.plain")
    vectors = np.random.default_rng(0).random((graph.n_nodes, 128))
    query = f"UNWIND $rows AS row MATCH (n:`{label}` {{key: row.key}}) SET n.plain = row.vector"
    started = perf_counter()
    for at in range(0, graph.n_nodes, 2000):
        pairs = zip(graph.keys[at : at + 2000], vectors[at : at + 2000].tolist(), strict=True)
        database.write(query, rows=[{"key": key, "vector": vector} for key, vector in pairs])
    return perf_counter() - started


def compare(database: Database, name: str) -> list[float]:
    load(database, name, graph := largest_component(simple_graph(name)))
    own = job_on(name, query=f"MATCH (source)-[:`{name}`]->(target) RETURN source, target")
    write = median(our_write(database, name) for _ in range(3))
    by_set = median(plain_write(database, name, graph) for _ in range(3))
    by_type, by_query = time_pull(database, job_on(name)), time_pull(database, own)
    by_record, _ = timed(lambda: plain_pull(database, name))
    pulls = [by_type, by_query, by_record, by_record / by_type, by_record / by_query]
    return [*pulls, write, by_set, by_set / write]


def run_large(name: str) -> tuple[dict[str, float], float | None, float]:
    report = run_job(job_on(name))
    return report.timings, report.index_recall, peak_gigabytes()


def load_large(name: str) -> None:
    with connect() as database:
        load(database, name, Graph.from_edges(read_edges(name), directed=True))


if __name__ == "__main__":
    with server(heap="2g") as database:
        if "--large" in sys.argv:
            in_child(load_large, "cnr-2000", limit=3600)
            timings, recall, gigabytes = in_child(run_large, "cnr-2000", limit=3600)
            header(*timings, "Sampled recall@10", "Peak GB")
            row(*timings.values(), recall, gigabytes)
        else:
            compare(database, "ppi")  # Warms the server up.
            header(
                *(
                    "Graph",
                    "Pull, s",
                    "Own query, s",
                    "A record an edge, s",
                    "Ratio",
                    "For own query",
                ),
                *("Write, s", "Plain SET, s", "Ratio"),
            )
            for name in LABELLED[-3:]:
                row(name, *compare(database, name))
