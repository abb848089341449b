"""Fills and inspects the tests' database through the plain driver."""

from contextlib import ExitStack

import neo4j
import numpy as np

from graphembed_service import Job, connect, run_job
from graphembed_service.core.context import Context
from graphembed_service.store.pull import pull


def job(**settings):
    """A job on the graph that `Scratch.add` makes."""
    defaults = {"name": "test", "nodes": {"N": "k"}, "property": "v", "write_tolerance": 0}
    if "query" not in settings:
        defaults["relationships"] = ["R"]
    if "groups" not in settings:
        defaults["method"] = {"name": "fastrp", "dimensions": 8}
    return Job(**defaults | settings)


class CutOffError(Exception):
    pass


def cut_off():
    raise CutOffError


def when(phase, action):
    """A context that calls `action` once, as the phase begins."""
    waiting = [action]

    def listen(current, done, total):
        if current == phase and waiting:
            waiting.pop()()

    return Context(listen)


class Scratch:
    def __init__(self, credentials):
        self.credentials = credentials

    def __enter__(self):
        login = (self.credentials.username, self.credentials.password)
        self._stack = ExitStack()
        self.driver = self._stack.enter_context(
            neo4j.GraphDatabase.driver(
                self.credentials.uri,
                auth=login,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
            )
        )
        self.database = self._stack.enter_context(connect(self.credentials))
        return self

    def __exit__(self, *error):
        with self._stack:
            self.wipe()

    def __call__(self, query, /, **parameters):
        with self.driver.session() as session:
            return session.run(query, parameters).values()

    def wipe(self):
        for kind, where in (("CONSTRAINT", "true"), ("INDEX", "type <> 'LOOKUP'")):
            # The constraints on the records of runs stay, since they are slow to make.
            where += " AND NOT name STARTS WITH '_graphembed'"
            for (name,) in self(f"SHOW {kind} YIELD name, type WHERE {where} RETURN name"):
                escaped = name.replace("\\", "\\u005C").replace("`", "``")
                self(f"DROP {kind} `{escaped}`")
        self("MATCH ()-[r]->() CALL (r) { DELETE r } IN TRANSACTIONS OF 50000 ROWS")
        self("MATCH (n) CALL (n) { DELETE n } IN TRANSACTIONS OF 20000 ROWS")

    def add(self, edges, label="N", target_label=None):
        """Add (source, target) or (source, target, weight) as `(:N {k})-[:R {w}]->(:N {k})`."""
        edges = [list(edge) for edge in edges]
        ends = [(label, 0), (target_label or label, 1)]
        ids = {}
        for name, end in ends:
            known = dict(self(f"MATCH (n:{name}) RETURN n.k, elementId(n)"))
            new = list(dict.fromkeys(edge[end] for edge in edges if edge[end] not in known))
            create = f"UNWIND $keys AS k CREATE (n:{name} {{k: k}}) RETURN k, elementId(n)"
            ids[end] = known | dict(self(create, keys=new))
        self(
            "UNWIND $edges AS edge MATCH (a) WHERE elementId(a) = edge[0] "
            "MATCH (b) WHERE elementId(b) = edge[1] CREATE (a)-[:R {w: edge[2]}]->(b)",
            edges=[[ids[0][edge[0]], ids[1][edge[1]], *edge[2:]] for edge in edges],
        )

    def run(self, **settings):
        names = settings.keys() & {"force", "take_over", "dry_run", "accept", "context"}
        options = {name: settings.pop(name) for name in names}
        return run_job(job(**settings), self.database, **options)

    def graph(self, context=None, **settings):
        return pull(self.database, job(**settings).projection(), context or Context()).graph

    def pull(self, context=None, **settings):
        """Return the pulled edges as {(source, target): weight}, each undirected one once."""
        graph = self.graph(context, **settings)
        matrix = graph.adjacency.tocoo()
        return {
            (graph.keys[row], graph.keys[column]): weight
            for row, column, weight in zip(*matrix.coords, matrix.data.tolist(), strict=True)
            if graph.directed or row <= column
        }

    def values(self, name="v", label="N"):
        # Read once: a run may remove the value between a WHERE and a RETURN.
        rows = self(f"MATCH (n:{label}) RETURN n.k, n[$name]", name=name)
        return {key: value for key, value in rows if value is not None}

    def matrix(self, name="v", label="N"):
        """Return the sorted keys that have a vector, and their vectors."""
        values = self.values(name, label)
        return sorted(values), np.array([values[key] for key in sorted(values)])

    def indexes(self):
        return dict(
            self("SHOW VECTOR INDEXES YIELD name, options RETURN name, options.indexConfig")
        )

    def snapshot(self, without=()):
        """Return all of the user's data, but for some properties."""
        nodes = self(
            "MATCH (n) WHERE none(label IN labels(n) WHERE label STARTS WITH '_GraphEmbed') "
            "RETURN elementId(n), labels(n), properties(n)"
        )
        edges = self("MATCH ()-[r]->() RETURN elementId(r), type(r), properties(r)")
        return {
            element: (kind, {name: value for name, value in values.items() if name not in without})
            for element, kind, values in nodes + edges
        }
