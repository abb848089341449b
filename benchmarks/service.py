"""The command's start, and the service's delay, idle load and growth over 500 scheduled runs."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from threading import Event, Thread

import psutil

from benchmarks.datasets import folder, largest_component, simple_graph
from benchmarks.harness import header, row, timed
from benchmarks.server import job_on, load, server
from graphembed_service import Database, run_job
from graphembed_service.store.credentials import read_credentials
from graphembed_service.store.library import run_recipes
from tests.replica import Replica, until

RUNS = 500
JOB = '[jobs.{0}]\nnodes = {{ N = "key" }}\nrelationships = ["N"]\nmethod = "fastrp"\n'


def command(*arguments: object) -> float:
    line = [Path(sys.executable).with_name("graphembed"), *map(str, arguments)]
    return timed(lambda: subprocess.run(line, check=True, capture_output=True))[0]


def commands(scratch: Path) -> None:
    edges, out, config = folder("cora") / "edges.csv.gz", scratch / "out.csv", scratch / "jobs.toml"
    header("Command", "Seconds")
    row("--help", command("--help"))
    row("embed, Cora", command("embed", edges, "-o", out))
    row("cluster, Cora", command("cluster", edges, "-o", out))
    row("run, 100 nodes", command("run", "a", "--config", config))
    row("similar", command("similar", "a", 5, "--config", config))
    row("status", command("status", "--config", config))


def waits(database: Database) -> None:
    """A user's transactions write to the job's nodes throughout a first and a second run."""
    load(database, "F", graph := largest_component(simple_graph("facebook-pages")))
    seconds, done = [], Event()

    def keep_writing() -> None:
        while not done.wait(0.01):
            keys = graph.keys[len(seconds) % 1000 :: 1000].tolist()
            started = time.perf_counter()
            database.write("MATCH (n:F) WHERE n.key IN $keys SET n.at = timestamp()", keys=keys)
            seconds.append(time.perf_counter() - started)

    (writer := Thread(target=keep_writing)).start()
    for _ in range(2):
        run_job(job_on("F"), database, force=True)
    done.set()
    writer.join()
    print(f"\nLongest of {len(seconds)} transactions on the same nodes: {max(seconds):.2f} s")


def service(database: Database, scratch: Path) -> None:
    replica = Replica(read_credentials(), scratch / "jobs.toml", scratch / "state")
    try:
        replica.wait_for("database is up")
        process, delays = psutil.Process(replica.process.pid), []
        for pause in range(10):
            time.sleep(pause / 10)
            ((run, _),) = database.write(run_recipes("a")[0].cypher)
            query = (
                "MATCH (r:_GraphEmbedRun {id: $id, status: 'succeeded'}) "
                "RETURN r.startedAt.epochMillis - r.queuedAt.epochMillis"
            )
            delays.append(until(lambda q=query, r=run: database.read(q, id=r))[0][0] / 1000)
        print(f"\nA request starts after {median(delays):.2f} s, at most {max(delays):.2f} s")
        print(f"Idle, it uses {process.cpu_percent(20):.2f}% of a core")

        jobs = (JOB.format(name) + 'schedule = "every 1s"\n' for name in "abcd")
        (scratch / "jobs.toml").write_text("".join(jobs))
        header("Scheduled runs", "Memory, MB", "Threads", "Connections", "Open files")
        for count in (20, RUNS // 2, RUNS):
            while sum(event["event"] == "run succeeded" for event in replica.events) < 10 + count:
                time.sleep(0.5)
            connections = len(process.net_connections())
            megabytes = f"{process.memory_info().rss / 1e6:.1f}"
            row(count, megabytes, process.num_threads(), connections, process.num_fds())
    finally:
        replica.close()


if __name__ == "__main__":
    with server() as database, TemporaryDirectory() as scratch:
        load(database, "N", simple_graph("grid-100"))
        Path(scratch, "jobs.toml").write_text(JOB.format("a"))
        commands(Path(scratch))
        waits(database)
        service(database, Path(scratch))
