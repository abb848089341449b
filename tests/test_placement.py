"""New nodes between runs, in a real Neo4j."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose

from graphembed_service import drop_job, place_nodes, similar
from graphembed_service.core.errors import GraphEmbedError
from graphembed_service.jobs.placer import Placer
from graphembed_service.methods.registry import METHODS
from graphembed_service.service.lookout import Lookout
from graphembed_service.store.database import Database
from graphembed_service.store.library import placing_recipes
from graphembed_service.store.placed import OvertakenError, poll
from graphembed_service.store.runs import Runs
from tests.graphs import communities, cosines
from tests.scratch import job
from tests.test_transform import SHOP

NETMF = {"name": "netmf", "dimensions": 32}


def place(db, **settings):
    return place_nodes(job(**settings), db.database)


def lookout(db, **settings):
    watched = job(**settings)
    return Lookout(watched, watched.placement, db.database)


def neighbours(db, key, top=3, **settings):
    return {match.key for match in similar(job(**settings), db.database, key, top=top).results}


@pytest.mark.parametrize("name", METHODS)
def test_new_twin_is_placed_and_a_stranded_pair_is_reported(db, name):
    method = {"name": name, "dimensions": 4}
    db.add(SHOP)
    db.run(method=method)
    before = db.values()
    db.add([("u4", "d1"), ("u5", "d9")])

    report = place(db, method=method)

    now = db.values()
    assert (report.placed, {each.node for each in report.unplaced}) == (1, {"N 'u5'", "N 'd9'"})
    assert (now.pop("u4") == now["u1"]) == METHODS[name].equates_twins
    assert now == before
    assert not db.run(method=method).vectors.foreign


SOURCES = {
    "weighted": {"weight": "w"},
    "directed": {"direction": "directed", "method": {"name": "grarep", "dimensions": 16}},
    "query": {"query": "MATCH (a)-[r:R]->(b) RETURN a AS source, b AS target, r.w AS weight"},
    "path": {"relationships": ["(:N)-[:R]->(:N)<-[:R]-(:N)"], "weight": "w"},
}


@pytest.mark.parametrize("source", SOURCES)
def test_database_and_python_place_alike(db, source):
    settings = {"method": NETMF} | SOURCES[source]
    edges = [(*edge, 1 + sum(edge) % 3) for edge in communities(3, 30).to_directed().edges]
    db.add(edge for edge in edges if edge[0] % 20 and edge[1] % 20)
    db.run(**settings)
    fitted = job(**settings).method.fit(db.graph(**settings))
    db.add(edge for edge in edges if (edge[0] % 20 == 0 or edge[1] % 20 == 0) and edge[0] < edge[1])

    place(db, **settings)

    expected, stored = fitted.place(db.graph(**settings)), db.values()
    assert len(expected.keys) >= 4
    assert cosines([stored[key] for key in expected.keys], expected.vectors).min() > 0.999


def test_account_is_placed_again_when_its_edges_change_and_a_new_ring_by_itself(db):
    db.add((account, "hub") for account in range(200))
    db.add((account, f"device {account // 4}") for account in range(200))
    db.run(method=NETMF)
    watcher = lookout(db, method=NETMF)
    db.add([("new", "hub")])
    watcher.step()
    on_the_hub = db.values()["new"]

    db.add([("new", "device 3"), *((f"ring {at}", "their device") for at in range(3))])
    place(db, method=NETMF)
    watcher.step()

    assert db.values()["new"] != on_the_hub
    assert neighbours(db, "new") < {12, 13, 14, 15}
    assert neighbours(db, "ring 0") == {"ring 1", "ring 2", "their device"}
    assert Runs(db.database, "test").state().values["placed"] == 5
    assert drop_job("test", db.database).foreign == 0
    assert db("MATCH (n) WHERE NOT n:N OR n.v IS NOT NULL RETURN n") == []


def test_bad_weight_and_hubs_hold_up_no_other_node(db):
    settings = {"weight": "w", "max_degree": 6, "where": {"N": "n.k <> 'hidden'"}}
    db.add([*((*edge, 1) for edge in nx.cycle_graph(20).edges), *((k, "hub", 1) for k in range(9))])
    db.run(**settings)
    db.add([("good", 1, 1), ("bad", 2, -1), ("lost", "hub", 1), ("hidden", 3, 1)])
    db.add(("busy", key, 1) for key in range(10, 19))

    report = place(db, **settings)

    assert set(db.values()) - set(range(20)) == {"good"}
    reasons = {each.node: each.reason for each in report.unplaced}
    assert reasons.keys() == {"N 'bad'", "N 'lost'", "N 'busy'"}
    assert "-1" in reasons["N 'bad'"]
    assert "max_degree" in reasons["N 'busy'"]


def test_features_and_clusters_are_placed_too(db):
    settings = {"method": NETMF, "features": ["age"], "clusters": 3}
    db.add(communities(3, 30).edges)
    db("MATCH (n:N) SET n.age = n.k / 30")
    db.run(**settings)
    db.add([("new", 61), ("new", 62), ("new", 63)])
    db("MATCH (n:N {k: 'new'}) SET n.age = 2")

    place(db, **settings)

    assert min(neighbours(db, "new", **settings)) >= 60
    assert db.values("test_cluster")["new"] == db.values("test_cluster")[61]
    placed_age = db.values()["new"][-1]
    db.run(force=True, **settings)
    assert_allclose(placed_age, db.values()["new"][-1], rtol=0.1)


@pytest.mark.parametrize("name", ["kernel-pca", "netmf", "spectral-clustering"])
def test_new_point_joins_those_that_it_lies_among(db, name):
    settings = {"relationships": [], "points": ["at"], "method": name}
    points = np.random.default_rng(0).normal(size=(60, 2)) + 20 * (np.arange(60) // 30)[:, None]
    db("UNWIND range(0, 59) AS k CREATE (:N {k: k, at: $points[k]})", points=points.tolist())
    db.run(**settings)
    db("CREATE (:N {k: 100, at: [20.1, 19.9]}), (:N {k: 101, at: 'text'}), (:N {k: 102})")

    report = place(db, **settings)

    assert (report.placed, len(report.unplaced)) == (1, 1)
    if name == "spectral-clustering":
        assert db.values()[100] == db.values()[59] != db.values()[0]
    else:
        assert min(neighbours(db, 100, **settings)) >= 30


def test_placer_that_a_replica_overtook_writes_nothing(db):
    db.add(nx.cycle_graph(20).edges)
    db.run()
    state = poll(db.database, job().targets()[0], job().projection())
    first, second = (Placer(job(), db.database, state) for _ in range(2))
    db.add([("a", 1)])
    first.place(first.around.waiting())
    db.add([("b", 2)])

    with pytest.raises(OvertakenError):
        second.place(second.around.waiting())
    assert "b" not in db.values()


def test_placer_that_a_run_overtook_writes_nothing(db):
    db.add(nx.cycle_graph(20).edges)
    db.run()
    placer = Placer(job(), db.database, poll(db.database, job().targets()[0], job().projection()))
    db.run(force=True)
    db.add([("c", 3)])

    with pytest.raises(OvertakenError):
        placer.place(placer.around.waiting())
    assert "c" not in db.values()


def test_users_own_value_on_a_placed_node_stays(db):
    db.add(nx.cycle_graph(20).edges)
    db.run()
    db.add([("a", 1)])
    place(db)
    db("MATCH (n:N {k: 'a'}) SET n.v = 'mine'")
    db.add([("a", 5)])

    assert (place(db).placed, db.values()["a"]) == (0, "mine")


def test_placed_node_that_loses_its_last_edge_is_reported_and_holds_up_no_other(db):
    db.add(nx.cycle_graph(20).edges)
    db.run()
    db.add([("a", 1)])
    place(db)
    db("MATCH (:N {k: 'a'})-[r]-() DELETE r")
    db.add([("b", 5)])

    report = place(db)

    assert (report.placed, [each.node for each in report.unplaced]) == (1, ["N 'a'"])


def test_nothing_is_placed_under_other_settings(db):
    db.add(nx.cycle_graph(20).edges)
    db.run()

    with pytest.raises(GraphEmbedError, match="Run it first"):
        place(db, method={"name": "netmf", "dimensions": 8})


def test_one_full_run_follows_when_much_has_been_placed(db):
    db.add(nx.cycle_graph(100).edges)
    db.run()
    watcher, runs = lookout(db), Runs(db.database, "test")
    db.add((1000 + key, key) for key in range(5))
    watcher.step()
    assert runs.state().due is None

    db.add((2000 + key, key) for key in range(60))
    for each in (lookout(db), watcher, lookout(db)):
        each.step()

    assert [run["trigger"] for run in runs.history(9)] == ["drift", "manual"]


def test_poll_by_timestamp_and_a_request_place_nodes_without_a_scan(db, monkeypatch):
    settings = {"placement": {"timestamp": "at"}}
    db.add(nx.cycle_graph(20_000).edges)
    db("MATCH (n:N) SET n.at = datetime() - duration({days: 1})")
    db("CREATE INDEX FOR (n:N) ON n.at")
    db.run(**settings)
    watcher = lookout(db, **settings)
    watcher.step()
    watcher._scan.seconds = 1000  # As on a huge label, where the next scan is far off.
    db.add([("stamped", 1), ("asked", 2), ("neither", 3)])
    db("MATCH (n:N {k: 'stamped'}) SET n.at = datetime()")
    db(placing_recipes(job().targets()[0])[0].cypher, key="asked")
    rows, read = [], Database.read

    def widest(plan):
        return max([plan["rows"], *map(widest, plan.get("children", []))])

    def profile(self, query, /, **parameters):
        with db.driver.session() as session:
            rows.append(widest(session.run(f"PROFILE {query}", parameters).consume().profile))
        return read(self, query, **parameters)

    monkeypatch.setattr(Database, "read", profile)
    watcher.step()

    assert set(db.values()) - set(range(20_000)) == {"stamped", "asked"}
    assert max(rows) < 10_000
