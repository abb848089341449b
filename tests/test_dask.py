"""Jobs on a real Dask cluster, against numpy and against the same job in one process."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from distributed import Event
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import subspace_angles

from graphembed_service import run_job
from graphembed_service.core.context import Context
from graphembed_service.core.edges import EdgeList
from graphembed_service.core.errors import ConfigurationError
from graphembed_service.core.graph import Graph
from graphembed_service.jobs import dask_site
from graphembed_service.jobs.check import check_job
from graphembed_service.jobs.compute import compute
from graphembed_service.jobs.dask_team import form_team
from graphembed_service.jobs.estimate import Estimate
from graphembed_service.jobs.inputs import Inputs
from graphembed_service.jobs.published import Published
from graphembed_service.jobs.rollback import rollback_job
from graphembed_service.numerics.blocks import unit_rows
from graphembed_service.numerics.shards import Shards, gathered, new_block
from graphembed_service.numerics.team import LOCAL_ROWS
from graphembed_service.store.nodes import NodeTable
from tests.cluster import cluster
from tests.replica import until
from tests.scratch import job, when

SIZE = LOCAL_ROWS + 500
NETMF = {"name": "netmf", "dimensions": 8, "columns": 32, "window": 3}


@pytest.fixture(scope="module")
def client():
    with cluster(3) as client:
        yield client


@pytest.fixture
def team(client):
    with form_team(client, list(client.nthreads())) as team:
        team.partitions = True
        yield team


@pytest.fixture
def too_large(monkeypatch):
    """Have a small graph pass for one that no worker could hold."""
    monkeypatch.setattr(dask_site, "estimate", lambda *_: Estimate(3, 3, 0, 0))


def communities(size=SIZE, seed=0):
    """Nine groups that are tight within, so that eight directions stand out."""
    random = np.random.default_rng(seed)
    sources = np.tile(np.arange(size), 4)
    targets = random.integers(size, size=len(sources))
    is_inside = random.random(len(sources)) < 0.95
    within = targets // 9 * 9 + sources % 9
    return np.column_stack([sources, np.where(is_inside, within, targets) % size])


def fit(edges, settings, last=None):
    keys, ends = np.unique(edges, return_inverse=True)
    graph = Graph.from_edges(EdgeList(keys, *ends.T), directed="direction" in settings)
    nodes = NodeTable(keys, np.full(len(keys), "N", object), keys)
    inputs = Inputs(replace(graph, origins=np.arange(len(keys))), nodes, 0, 0, [])
    published = Published(last.vectors, last.pieces, last.summary.frame) if last else Published()
    return compute(job(**settings), inputs, published, Context())


def test_partitioned_block_behaves_as_an_array(team):
    random = np.random.default_rng(0)
    start, order = random.random((2 * SIZE, 6), np.float32), random.permutation(2 * SIZE)

    def exercise(block):
        block[:] = start
        block[:, 1:3] *= start[:, :1]
        block[order[:50], order[:50] % 6] = np.arange(50)
        block[order[:SIZE]] = block[order[SIZE:]] - block.mean(axis=0, dtype=np.float64)
        block[7:90, 4:] = 2
        wide = np.hstack([start[:, :2], np.sqrt(abs(block[:, ::2])).astype(np.float64)])
        return [wide[start[:, 0] < 0.9], wide[5], wide[:, -1], wide[::1000]]

    shared = exercise(new_block(2 * SIZE, 6))

    assert isinstance(shared[0], Shards)
    for found, expected in zip(shared, exercise(np.zeros_like(start)), strict=True):
        assert_allclose(gathered(found), expected, rtol=1e-6)
    with pytest.raises(TypeError, match="cannot become one array"):
        np.asarray(shared[0])


def test_workers_let_go_of_a_block_with_the_leader(team):
    def held():
        return team.each(SIZE, lambda _: lambda: len(team.held))

    block = new_block(SIZE, 4) + 1
    assert held() == [1, 1, 1]
    del block
    assert held() == [0, 0, 0]


@pytest.mark.parametrize(
    "settings",
    [
        {"method": NETMF},
        {"method": {"name": "laplacian-eigenmaps", "dimensions": 8}},
        {"method": {"name": "grarep", "dimensions": 12, "order": 4, "columns": 48}},
        {"method": {"name": "grarep", "dimensions": 16, "columns": 32}, "direction": "directed"},
        {"method": {"name": "fastrp", "dimensions": 40}, "direction": "directed"},
    ],
    ids=["netmf", "eigenmaps", "grarep", "directed grarep", "directed fastrp"],
)
def test_partitioned_fit_and_refresh_are_those_of_one_process(team, settings):
    others = [communities(300, 1) + 10**5, np.array([[0, 1], [1, 2], [3, 4], [5, 6]]) + 10**6]
    edges = np.vstack([communities(), *others])
    later = np.vstack([edges, communities(seed=2)[::200]])

    first = fit(edges, settings)
    second = fit(later, settings, first)
    team.partitions = False
    alone = fit(edges, settings)

    for found, expected in ((first, alone), (second, fit(later, settings, alone))):
        assert isinstance(found.vectors, Shards)
        vectors = gathered(found.vectors)
        assert subspace_angles(vectors[:SIZE], expected.vectors[:SIZE]).max() < 0.01
        cosines = np.vecdot(unit_rows(vectors), unit_rows(expected.vectors))
        assert np.quantile(cosines, 0.01) > 0.999
        assert_allclose(found.learnt["formula"], expected.learnt["formula"], atol=0.02)


def test_partitioned_ring_has_the_known_eigenvalues(team):
    ring = np.column_stack([np.arange(SIZE), np.roll(np.arange(SIZE), 1)])

    loss = fit(ring, {"method": {"name": "laplacian-eigenmaps", "dimensions": 2}}).summary.loss

    assert loss == pytest.approx(2 * (1 - np.cos(2 * np.pi / SIZE)), rel=1e-3)


def test_partitioned_job_writes_refreshes_and_rolls_back(db, client, too_large):
    settings = {"method": NETMF, "dask": client.scheduler.address}
    db.add(communities().tolist())
    db.run(name="alone", property="alone", method=NETMF)

    report = db.run(**settings)
    first = db.matrix()[1]

    assert "The graph is partitioned over 3 Dask workers." in report.notes
    assert report.index_recall > 0.9
    assert_allclose(first, db.matrix("alone")[1], atol=5e-3)
    assert db.run(**settings).unchanged

    db.add(communities(seed=2)[::100].tolist())
    db("MATCH (n:N {k: 5}) SET n.v = 'mine'")
    counts = db.run(**settings).vectors
    assert (counts.written, counts.foreign, db.values()[5]) == (SIZE - 1, 1, "mine")

    db("MATCH (n:N {k: 5}) REMOVE n.v")
    rollback_job(job(**settings), db.database)
    assert_array_equal(db.matrix()[1], first)


@pytest.mark.parametrize("phase", ["fit", "write"])
def test_killed_worker_costs_time_and_not_the_result(db, client, too_large, phase):
    db.add(communities().tolist())
    db.run(name="alone", property="alone")
    client.wait_for_workers(3)
    victim = next(iter(client.run(os.getpid).values()))

    context = when(phase, lambda: os.kill(victim, signal.SIGKILL))
    report = db.run(dask=client.scheduler.address, context=context)

    assert any("started over" in note for note in report.notes)
    assert report.resumed == (phase == "write")
    assert_allclose(db.matrix()[1], db.matrix("alone")[1], atol=1e-5)


def test_jobs_that_fit_run_side_by_side_on_workers_of_their_own(db, client):
    db.add(nx.karate_club_graph().edges)
    slow = {"name": "poincare", "dimensions": 4}
    db.run(name="alone", property="alone", method=slow)
    client.wait_for_workers(3)

    def executing():
        return client.run(lambda dask_worker: dask_worker.state.executing_count)

    # While a task holds one worker, the jobs have to find others.
    blocker = client.submit(lambda: Event("done").wait(60), pure=False)
    until(lambda: sum(executing().values()))
    with ThreadPoolExecutor(2) as pool:
        settings = {"method": slow, "dask": client.scheduler.address}
        reports = list(pool.map(lambda name: db.run(name=name, property=name, **settings), "ab"))

    assert not blocker.done()
    Event("done", client).set()
    assert all("fit" in report.timings for report in reports)
    assert db.values("a") == db.values("b") == db.values("alone")


def test_graph_in_pieces_runs_on_a_worker_that_holds_what_check_estimates(db, client, monkeypatch):
    db.add(nx.disjoint_union_all([nx.cycle_graph(5)] * 40).edges)
    method = {"name": "laplacian-eigenmaps", "dimensions": 4}
    settings = {"method": method, "dask": client.scheduler.address}
    needed = check_job(job(**settings), db.database, Context()).refresh_gigabytes
    monkeypatch.setattr(dask_site, "USABLE_SHARE", needed / 2 + 1e-9)  # Of a worker's 2 GB.

    report = db.run(**settings)
    rollback_job(job(**settings), db.database, report.run, context := Context())

    assert report.vectors.written == 200
    assert "partitioned" not in str(report.notes + context.notes)


def test_local_cluster_gives_the_same_vectors(db):
    db.add(nx.karate_club_graph().edges)
    db.run(name="alone", property="alone")

    db.run(dask="local")

    assert db.values() == db.values("alone")


def test_client_that_fails_to_connect_is_closed_at_once():
    before = set(threading.enumerate())

    with pytest.raises(ConfigurationError) as kept, dask_site._connect("nonsense://127.0.0.1:1"):
        pass

    # The error keeps the client alive, so no collector can have closed it.
    assert not {each for each in threading.enumerate() if each.name == "IO loop"} - before
    assert "Cannot reach" in str(kept.value)


def test_what_cannot_run_there_is_refused_with_the_reason(db, client, too_large, monkeypatch):
    db.add(nx.karate_club_graph().edges)
    address = client.scheduler.address

    with pytest.raises(ConfigurationError, match=r"needs about 3.0 GB, and a worker may use 1.6"):
        db.run(dask=address, method="mds")
    with pytest.raises(ConfigurationError, match="cannot share your driver"):
        run_job(job(dask=address), db.driver)
    with pytest.raises(ConfigurationError, match="Cannot reach the Dask scheduler"):
        db.run(dask="nonsense://127.0.0.1:1")
    monkeypatch.setattr(dask_site, "USABLE_SHARE", 0.01)
    with pytest.raises(ConfigurationError, match="on each of 3 workers"):
        db.run(dask=address)
    assert not db.values()
