"""The whole job, from the database to a searchable index, beside OpenGDS on the same server."""

from statistics import geometric_mean, mean, median
from time import perf_counter

from benchmarks.datasets import LABELLED, largest_component, read_labels, simple_graph
from benchmarks.harness import header, row
from benchmarks.server import job_on, load, read_vectors, server
from graphembed_service import Database, drop_job, run_job
from graphembed_service.analysis.classification import micro_f1
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import Geometry
from graphembed_service.store.index import build_indexes, drop_index, index_settings
from graphembed_service.store.ledger import Target

TIMED = LABELLED[-3:]


def ours(database: Database, label: str, method: str) -> float:
    drop_job(label, database)
    started = perf_counter()
    run_job(job_on(label, method=method), database)
    return perf_counter() - started


def theirs(database: Database, label: str, algorithm: str) -> float:
    database.write(f"MATCH (n:`{label}`) REMOVE n.gds")
    started = perf_counter()
    relationships = {label: {"orientation": "UNDIRECTED"}}
    database.write("CALL gds.graph.project('g', $label, $types)", label=label, types=relationships)
    database.write(
        f"CALL gds.{algorithm}.write('g', {{embeddingDimension: 128, writeProperty: 'gds'}})"
    )
    settings = index_settings(128, Geometry.COSINE)
    build_indexes(database, Target("", "gds", ()), {label: "gds"}, settings, Context())
    seconds = perf_counter() - started
    database.write("CALL gds.graph.drop('g') YIELD graphName RETURN graphName")
    drop_index(database, "gds")
    return seconds


def main() -> None:
    times, scores = {}, {}
    with server(gds=True) as database:
        # The small graphs come first, and warm up both sides.
        for name in LABELLED:
            graph, repeats = largest_component(simple_graph(name)), range(3 if name in TIMED else 1)
            load(database, name, graph)
            times[name] = [
                median(ours(database, name, "fastrp") for _ in repeats),
                median(theirs(database, name, "fastRP") for _ in repeats),
                median(ours(database, name, "netmf") for _ in repeats),
                theirs(database, name, "node2vec"),
            ]
            labels = read_labels(name, graph.keys)
            both = [read_vectors(database, name, each, graph) for each in ("v", "gds")]
            scores[name] = [micro_f1(each, labels, share) for share in (0.1, 0.5) for each in both]

    header("Graph", "netmf, s", "GDS Node2Vec, s", "Ratio", "fastrp, s", "GDS FastRP, s", "Ratio")
    for name in TIMED:
        fastrp, their_fastrp, netmf, node2vec = times[name]
        row(name, netmf, node2vec, node2vec / netmf, fastrp, their_fastrp, fastrp / their_fastrp)
    print("\nGeometric mean:", geometric_mean(times[name][3] / times[name][2] for name in TIMED))
    header("Graph", "netmf, 10%", "Node2Vec, 10%", "netmf, 50%", "Node2Vec, 50%")
    for name in LABELLED:
        row(name, *scores[name])
    print("\nMean lead at 10%:", mean(each[0] - each[1] for each in scores.values()))


if __name__ == "__main__":
    main()
