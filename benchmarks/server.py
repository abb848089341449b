"""A Neo4j for one benchmark, and graphs in it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy.sparse import triu

from graphembed_service import Credentials, Database, Job, connect
from graphembed_service.core.context import Context
from graphembed_service.core.edges import EdgeList
from graphembed_service.core.graph import Graph
from graphembed_service.core.keys import as_keys
from graphembed_service.jobs.local_database import start_local_database, stop_local_database
from graphembed_service.localdb.fetch import fetch_jars
from graphembed_service.store.load import load_edges

# OpenGDS is GPL-3.0, like Neo4j: it is fetched and run apart, and never bundled.
GDS_JARS = Path(__file__).with_name("opengds-2.13.9.txt")


@contextmanager
def server(version: str = "5.26", *, gds: bool = False, heap: str = "4g") -> Iterator[Database]:
    """Yield a new database, which the NEO4J_* variables of this process then name."""
    extras: dict[str, Any] = {}
    if gds:
        extras["extra_jars"] = sorted(fetch_jars(GDS_JARS, Context()).glob("*.jar"))
        extras["settings"] = {"dbms.security.procedures.unrestricted": "gds.*"}
    with TemporaryDirectory() as folder:
        try:
            local = start_local_database(
                Path(folder, "db"), port=0, version=version, heap=heap, **extras
            )
            os.environ.update(
                NEO4J_URI=local.uri,
                NEO4J_USERNAME=local.username,
                NEO4J_PASSWORD=local.password,
                NEO4J_DATABASE=local.database,
                GRAPHEMBED_STATE_DIR=str(Path(folder, "state")),
            )
            with connect(Credentials(local.uri, local.username, local.password)) as database:
                yield database.fenced(None, timeout=3600)
        finally:
            stop_local_database(Path(folder, "db"))


def load(database: Database, label: str, graph: Graph) -> None:
    """Store a graph without its weights, as `(:label {key})-[:label]->(:label {key})`."""
    ends = (graph.adjacency if graph.directed else triu(graph.adjacency)).tocoo().coords
    edges = EdgeList(as_keys(graph.keys.tolist()), *ends)
    load_edges(database, edges, {label: "key"}, label, Context())


def job_on(label: str, **settings: Any) -> Job:
    source = {} if "query" in settings else {"relationships": [label]}
    return Job(**{"name": label, "nodes": {label: "key"}, "property": "v"} | source | settings)


def read_vectors(database: Database, label: str, name: str, graph: Graph) -> np.ndarray:
    rows = dict(map(tuple, database.read(f"MATCH (n:`{label}`) RETURN n.key, n.{name}")))
    return np.array([rows[key] for key in graph.keys.tolist()])
