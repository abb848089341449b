"""Seeded faults against two replicas and a Neo4j of their own.

`python -m tests.fault_run exact|aligned ROUNDS [SEED]` runs as many as asked; the suite runs a few.
"""

import os
import signal
import sys
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np
from scipy.sparse.csgraph import connected_components
from sklearn.preprocessing import normalize

from graphembed_service import Credentials, FastRP, NetMF
from graphembed_service.core.context import Context
from graphembed_service.jobs.local_database import start_local_database, stop_local_database
from graphembed_service.jobs.state import result_path, state_folder
from graphembed_service.methods.embed_data import embed_data
from tests.graphs import communities, cosines
from tests.replica import Replica, ended, request, until
from tests.scratch import Scratch

JOB = '[jobs.test]\nnodes = { N = "k" }\nrelationships = ["R"]\nproperty = "v"\n'
SETTINGS = {
    # Every bit of the result is known, so a vector on the wrong node shows.
    "exact": 'method = { name = "fastrp", dimensions = 16 }\nwrite_tolerance=0\nplacement=false',
    # As users run it: aligned, within a tolerance, and with new nodes placed between runs.
    "aligned": 'method = { name = "netmf", dimensions = 16 }\nplacement = { full_run_at = false }',
}
PHASES = ["check", "pull", "fit", "align", "save", "write", "index", "record"]
SIZE = 3000


class World:
    def __init__(self, folder, kind, seed, stack):
        self.is_exact = kind == "exact"
        self.folder, self.random, self.replicas, self.next_key = folder, Random(seed), {}, SIZE
        stack.callback(stop_local_database, folder / "database")
        server = start_local_database(folder / "database", port=0, heap="512m")
        self.db = stack.enter_context(Scratch(Credentials(server.uri, password=server.password)))
        stack.callback(lambda: [replica.close() for replica in self.replicas.values()])
        self.db.add(communities(15, SIZE // 15, seed).edges)
        (folder / "graphembed.toml").write_text(JOB + SETTINGS[kind])
        for name in ("first", "second"):
            self.start(name)

    def start(self, name):
        job_file, state = self.folder / "graphembed.toml", self.folder / name
        self.replicas[name] = Replica(self.db.credentials, job_file, state)

    def churn(self):
        """Replace some nodes with new ones, which get their element ids sooner or later."""
        keys = sorted(key for (key,) in self.db("MATCH (n:N) RETURN n.k"))
        self.random.shuffle(keys)
        self.db("MATCH (n:N) WHERE n.k IN $keys DETACH DELETE n", keys=keys[:20])
        self.db.add((self.next_key + at % 20, key) for at, key in enumerate(keys[20:80]))
        self.next_key += 20

    def begin_round(self):
        """Return the vectors that an undisturbed refresh would now start from."""
        self.published = self.db.values()
        return self.published

    def undisturbed(self):
        """Return what that refresh gives, and each node's component."""
        graph = self.db.graph()
        rows = np.full((graph.origins.max() + 1, 16), np.nan, np.float32)
        rows[graph.origins] = [self.published.get(key, [np.nan] * 16) for key in graph.keys]
        method = (FastRP if self.is_exact else NetMF)(dimensions=16)
        found = embed_data(method, graph, Context(), rows)
        vectors = dict(zip(found.graph.keys, found.vectors.tolist(), strict=True))
        return vectors, connected_components(found.graph.adjacency)[1]

    def check_is_undisturbed(self):
        stored, (fresh, components) = self.db.values(), self.undisturbed()
        assert stored.keys() == fresh.keys()
        if self.is_exact:
            assert stored == fresh
        else:
            tables = (normalize([each[key] for key in fresh]) for each in (stored, fresh))
            first, second = (table @ table.T for table in tables)
            # Each of a pair may be off by the write tolerance. Components turn apart.
            assert abs(first - second)[components[:, None] == components].max() < 2 * 0.1

    def freeze_a_run(self, phase):
        """Return the run, its replica, and its worker, which is paused in or near that phase."""
        frozen = {name: replica.freeze_at(phase) for name, replica in self.replicas.items()}
        run = request(self.db, "test")
        name = until(lambda: next((name for name, pids in frozen.items() if pids), None), 0.005)
        for replica in self.replicas.values():
            replica.on_event = None
        return run, name, frozen[name][0]


def send(pid, number):
    with suppress(ProcessLookupError):  # A run may end before it can be paused.
        os.kill(pid, number)


def kill_worker(world, phase):
    run, _, pid = world.freeze_a_run(phase)
    send(pid, signal.SIGKILL)
    return run


def kill_service(world, phase):
    run, name, pid = world.freeze_a_run(phase)
    world.replicas[name].process.kill()
    send(pid, signal.SIGCONT)  # It has to notice by itself that it is an orphan.
    time.sleep(0.5)
    world.replicas[name].close()
    world.start(name)
    return run


def pause_holder(world, phase):
    run, name, _ = world.freeze_a_run(phase)
    group = world.replicas[name].process.pid
    os.killpg(group, signal.SIGSTOP)
    ended(world.db, run)
    # If the old holder could still write, it would now put back vectors of the old graph.
    world.churn()
    ended(world.db, request(world.db, "test"))
    os.killpg(group, signal.SIGCONT)
    time.sleep(1.5)
    world.check_is_undisturbed()
    return run


def restart_neo4j(world, phase):
    run, _, pid = world.freeze_a_run(phase)
    stop_local_database(world.folder / "database")
    send(pid, signal.SIGCONT)
    start_local_database(world.folder / "database", heap="512m")
    until(lambda: world.db.database.read("RETURN 1"))
    world.db.driver.execute_query("RETURN 1")
    return run


def change_nodes(world, phase):
    run, _, pid = world.freeze_a_run(phase)
    world.churn()
    send(pid, signal.SIGCONT)
    return run


def fill_disk(world, phase):
    path = result_path(world.db.database.identity(), "test").with_suffix(".partial")
    links = [
        world.folder / replica / path.relative_to(state_folder()) for replica in world.replicas
    ]
    for link in links:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to("/dev/full")
    run = request(world.db, "test")
    assert "No space left on device" in ended(world.db, run)["error"]
    for link in links:
        link.unlink(missing_ok=True)
    return run


FAULTS = {
    fault.__name__: fault
    for fault in (kill_worker, kill_service, pause_holder, restart_neo4j, change_nodes, fill_disk)
}
# These change the graph themselves, so there is no one state to compare the user's data with.
CHURNING = {"pause_holder", "change_nodes"}


def fault_run(folder, kind, rounds, seed, tell=lambda *_: None):
    """Return, for each fault, how the runs that met it ended."""
    endings = {}
    with ExitStack() as stack:
        world = World(folder, kind, seed, stack)
        db = world.db
        ended(db, request(db, "test"))
        for number in range(rounds):
            name, phase = list(FAULTS)[number % len(FAULTS)], world.random.choice(PHASES)
            for replica in world.replicas.values():
                until(lambda replica=replica: replica.get("/readyz")[0] == 200)
            old = world.begin_round()
            world.churn()
            before, (new, _) = db.snapshot(without=["v"]), world.undisturbed()

            run = FAULTS[name](world, phase)

            if name in CHURNING:
                before = db.snapshot(without=["v"])
            elif world.is_exact:
                assert all(v in (old.get(k), new.get(k)) for k, v in db.values().items())
            status = ended(db, run)["status"]
            if world.is_exact:
                owners = defaultdict(set)  # Nodes with the same neighbours share a vector.
                for key, vector in [*old.items(), *new.items()]:
                    owners[tuple(vector)].add(key)
                assert all(k in owners.get(tuple(v), [k]) for k, v in db.values().items())
            else:
                pairs = [(v, old[k]) for k, v in db.values().items() if k in old]
                assert np.median(cosines(*zip(*pairs, strict=True))) > 0.98
            assert ended(db, request(db, "test"))["status"] == "succeeded"
            until(lambda: not db("MATCH (r:_GraphEmbedRun) WHERE r.finishedAt IS NULL RETURN r.id"))
            world.check_is_undisturbed()
            assert db.snapshot(without=["v"]) == before
            endings.setdefault(name, Counter())[status] += 1
            tell(number + 1, name, phase, status)
    return endings


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        count, seed = [*map(int, sys.argv[2:]), 0][:2]
        print(
            fault_run(
                Path(temporary), sys.argv[1], count, seed, lambda *told: print(*told, flush=True)
            )
        )
