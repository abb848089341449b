"""Peak memory and time of first runs and refreshes, beside what `check` estimates.

Name methods to measure only those. These runs stop before the write; `million` has whole ones.
"""

import sys

from benchmarks.datasets import simple_graph
from benchmarks.harness import header, in_child, peak_gigabytes, row
from benchmarks.server import job_on, load, server
from graphembed_service import Job, run_job
from graphembed_service.jobs.estimate import estimate
from graphembed_service.methods.registry import CLUSTERINGS, METHODS

GRAPHS = ["communities-20000", "bipartite-80000", "tree-120000"]


def rehearse(job: Job) -> tuple[float, float, float]:
    report = run_job(job, dry_run=True)
    return peak_gigabytes(), report.timings["fit"], estimate(job, report.nodes, report.edges)


if __name__ == "__main__":
    with server() as database:
        for name in GRAPHS:
            load(database, name, simple_graph(name))
        header("Method", "Graph", "Peak GB", "Estimate over that", "Fit, s", "Estimate over that")
        for method in sys.argv[1:] or [*METHODS, *CLUSTERINGS]:
            settings = {"name": method, **({"dimensions": 16} if method == "poincare" else {})}
            for name in GRAPHS:
                job = job_on(name, method=settings)
                peak, seconds, guess = in_child(rehearse, job, limit=3600)
                row(
                    method, name, peak, guess.gigabytes / peak, seconds, guess.fit_seconds / seconds
                )
