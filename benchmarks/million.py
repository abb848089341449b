"""Whole jobs of 100,000 and a million nodes, ten edges each, through a server with a 2 GB heap.

Name methods to hold their estimates against dry runs on the larger graph too.
`index` measures what the index's settings trade instead, and `methods` fits the others.
"""

import sys
from time import perf_counter

import numpy as np

from benchmarks import sizing
from benchmarks.datasets import simple_graph
from benchmarks.harness import header, in_child, peak_gigabytes, row
from benchmarks.refresh import apply_change, changed
from benchmarks.scale_interfaces import median_milliseconds
from benchmarks.scale_methods import FEATURES
from benchmarks.server import job_on, load, server
from graphembed_service import Database, GraphEmbedError, run_job, similar
from graphembed_service.analysis.recall import recall_at
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import Geometry
from graphembed_service.jobs.estimate import estimate
from graphembed_service.jobs.result import load_result
from graphembed_service.jobs.run_report import RunReport
from graphembed_service.jobs.settings import make_method
from graphembed_service.jobs.state import result_path
from graphembed_service.numerics.blocks import unit_rows
from graphembed_service.store.index import build_indexes, drop_index, index_settings
from graphembed_service.store.ledger import read_record

GRAPHS = ["communities-100000", "communities-1000000"]
PHASES = ["check", "pull", "fit", "align", "save", "write", "index", "record"]
INDEXES = [(16, 100, True), (16, 100, False), (32, 50, False), (32, 100, False), (32, 200, False)]
QUERIES = 200


def run(name: str) -> tuple[RunReport, float]:
    return run_job(job_on(name)), peak_gigabytes()


def search(database: Database, name: str) -> tuple[float, float]:
    """Return the recall@10 and the median milliseconds of `similar`. Keys are row numbers."""
    job, found = job_on(name), []
    kept = read_record(database, job.targets()[0])["result"]
    vectors = unit_rows(load_result(result_path(database.identity(), name, kept))[0].vectors)
    warming, asked = np.random.default_rng(0).choice(len(vectors), (2, QUERIES), replace=False)
    median_milliseconds(lambda key: similar(job, database, key), warming.tolist())
    milliseconds = median_milliseconds(
        lambda key: found.append(similar(job, database, key).to_pandas), asked.tolist()
    )
    scores = vectors[asked] @ vectors.T
    scores[np.arange(QUERIES), asked] = -np.inf
    return recall_at(10, scores, [table()["key"].to_numpy() for table in found]), milliseconds


def whole_job(database: Database, name: str) -> list[float]:
    report, peak = in_child(run, name, limit=3600)
    guess = estimate(job_on(name), report.nodes, report.edges)
    first = [*map(report.timings.get, PHASES), peak, guess.gigabytes, *search(database, name)]
    apply_change(database, name, graph := simple_graph(name), changed(graph, 0.001, 0))
    report, peak = in_child(run, name, limit=3600)
    return [*first, sum(report.timings.values()), peak, guess.refresh_gigabytes]


def index_trade(database: Database, name: str) -> None:
    names, target = run_job(job_on(name), database).indexes, job_on(name).targets()[0]
    header("m", "ef_construction", "Quantised", "Build, s", "Recall@10", "ms")
    for links, candidates, quantised in INDEXES:
        drop_index(database, names[name])
        settings = index_settings(128, Geometry.COSINE) | {
            "vector.hnsw.m": links,
            "vector.hnsw.ef_construction": candidates,
            "vector.quantization.enabled": quantised,
        }
        started = perf_counter()
        build_indexes(database, target, names, settings, Context())
        row(links, candidates, quantised, perf_counter() - started, *search(database, name))


def fit(method: str) -> tuple[float, float, str]:
    graph, started = simple_graph(GRAPHS[-1]), perf_counter()
    try:
        make_method({"name": method, **FEATURES[method]}).fit(graph)
    except GraphEmbedError as error:
        return perf_counter() - started, peak_gigabytes(), str(error)
    return perf_counter() - started, peak_gigabytes(), "finished"


if __name__ == "__main__":
    if "methods" in sys.argv:
        header("Method", "Seconds", "Peak GB", "Outcome")
        for method in sys.argv[2:] or FEATURES:
            row(method, *in_child(fit, method, limit=7200))
    else:
        with server(heap="2g") as database:
            for name in GRAPHS[:1] if "index" in sys.argv else GRAPHS:
                load(database, name, simple_graph(name))
            if "index" in sys.argv:
                index_trade(database, GRAPHS[0])
            else:
                small, large = (whole_job(database, name) for name in GRAPHS)
                first = [*PHASES, "Peak GB", "Estimate", "Recall@10", "similar, ms"]
                header("Graph", *first, "After 0.1%, s", "Peak GB", "Estimate")
                row(GRAPHS[0], *small)
                row(GRAPHS[1], *large)
                row("Ratio", *np.divide(large, small).tolist())
                sizing.measure(GRAPHS[-1], sys.argv[1:], dry_run=True)
