"""Peak memory and the fit's time in first runs and refreshes, beside what `check` estimates.

Name methods to measure only those. On the larger graphs a run stops before the write.
"""

import sys

from benchmarks.datasets import simple_graph
from benchmarks.harness import header, in_child, peak_gigabytes, row
from benchmarks.refresh import apply_change, changed
from benchmarks.server import job_on, load, server
from graphembed_service import Job, connect, run_job
from graphembed_service.core.context import Context
from graphembed_service.jobs.check import check_job
from graphembed_service.jobs.estimate import estimate
from graphembed_service.methods.registry import CLUSTERINGS, METHODS

REFRESHED = "communities-50000"
REHEARSED = ["bipartite-80000", "tree-150000", "hubs-200000", "grid-200000", "components-200000"]


def run(job: Job, dry_run: bool, is_refresh: bool) -> list[float]:
    report = run_job(job, dry_run=dry_run)
    peak, seconds = peak_gigabytes(), report.timings["fit"]
    with connect() as database:
        checked = check_job(job, database, Context())
    gigabytes = checked.refresh_gigabytes if is_refresh else checked.gigabytes
    guess = estimate(job, report.nodes, report.edges)
    return [peak, gigabytes / peak, seconds, guess.fit_seconds / seconds]


def measure(
    graph: str, methods: list[str], *, dry_run: bool = False, is_refresh: bool = False
) -> None:
    header("Method", "Graph", "Run", "Peak GB", "Estimate over it", "Fit, s", "Estimate over it")
    for method in methods:
        settings = {"name": method, **({"dimensions": 16} if method == "poincare" else {})}
        job = job_on(graph, name=method, property=method, method=settings)
        figures = in_child(run, job, dry_run, is_refresh, limit=3600)
        row(method, graph, "refresh" if is_refresh else "first", *figures)


if __name__ == "__main__":
    chosen = sys.argv[1:] or [*METHODS, *CLUSTERINGS]
    with server() as database:
        for name in [*REHEARSED, REFRESHED]:
            load(database, name, graph := simple_graph(name))
            measure(name, chosen, dry_run=name in REHEARSED)
        apply_change(database, REFRESHED, graph, changed(graph, 0.01, 0))
        measure(REFRESHED, chosen, is_refresh=True)
