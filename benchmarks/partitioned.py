"""A job whose fit no worker could hold, on a Dask cluster and in one process."""

import os
from time import perf_counter

import numpy as np
from scipy.linalg import subspace_angles

from benchmarks.datasets import read_labels, simple_graph
from benchmarks.harness import header, in_child, peak_gigabytes, row
from benchmarks.server import job_on, load, read_vectors, server
from graphembed_service import Job, run_job
from graphembed_service.analysis.classification import micro_f1
from tests.cluster import cluster

GRAPH, WORKERS, LIMIT = "communities-200000", 4, "1GB"


def run(job: Job) -> tuple[float, float, float]:
    started, report = perf_counter(), run_job(job)
    return report.timings["fit"], perf_counter() - started, peak_gigabytes()


if __name__ == "__main__":
    with server() as database, cluster(WORKERS, LIMIT) as client:
        load(database, GRAPH, graph := simple_graph(GRAPH))
        labels, found, before = read_labels(GRAPH, graph.keys), [], client.run(os.getpid)
        header("Where", "Fit, s", "Job, s", "The run's process, GB", "Micro-F1")
        for name, address in (("alone", None), ("dask", client.scheduler.address)):
            figures = in_child(
                run, job_on(GRAPH, name=name, property=name, dask=address), limit=3600
            )
            found.append(read_vectors(database, GRAPH, name, graph).astype(np.float32))
            row(name, *figures, f"{micro_f1(found[-1], labels):.2f}")
        assert client.run(os.getpid) == before, "A worker was restarted."
        print(f"\nLargest worker: {max(client.run(peak_gigabytes).values()):.2f} GB of {LIMIT}")
        print(f"Largest angle between the two subspaces: {subspace_angles(*found).max():.2g}")
