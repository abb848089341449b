"""The job's indexes, one for each label and property."""

import time
from dataclasses import dataclass
from typing import Any

from graphembed_service.core.context import Context
from graphembed_service.core.embedding import Geometry
from graphembed_service.core.errors import DatabaseError
from graphembed_service.store.database import Database
from graphembed_service.store.ledger import Target
from graphembed_service.store.statements import Cypher, quote, statement

# Twice the server's links cost no more time to build, and find more.
LINKS, BUILD_CANDIDATES = 32, 100


@dataclass(frozen=True)
class Index:
    """A row of SHOW INDEXES."""

    name: str
    type: str
    entity: str
    labels: list[str] | None
    properties: list[str] | None
    state: str
    percent: float
    options: dict[str, Any]
    failure: str

    def covers(self, name: str) -> bool:
        return self.entity == "NODE" and name in (self.properties or ())

    def has(self, settings: dict[str, Any]) -> bool:
        actual = dict(self.options.get("indexConfig", {}))
        # Neo4j 2026 accepts the switch, but reports it as a type.
        actual.setdefault(
            "vector.quantization.enabled", actual.get("vector.quantization.type") != "NONE"
        )
        same = (
            str(actual.get(key)).lower() == str(value).lower() for key, value in settings.items()
        )
        return self.state != "FAILED" and all(same)


def list_indexes(database: Database) -> dict[str, Index]:
    return {row[0]: Index(*row) for row in database.read(statement("index/show"))}


def default_index_name(target: Target, label: str) -> str:
    """The name says whose the index is, even after the user has deleted every node."""
    rest = target.property.removeprefix(f"{target.job}_")
    usual = target.property == f"{target.job}_embedding"
    # Neo4j trims a name, and it has to be found again.
    return "_".join(["graphembed", target.job, *([] if usual else [rest]), label]).strip()


def index_settings(dimensions: int, geometry: Geometry) -> dict[str, Any]:
    return {
        "vector.dimensions": dimensions,
        "vector.similarity_function": "euclidean" if geometry.is_indexed_by_distance else "cosine",
        "vector.quantization.enabled": False,
        "vector.hnsw.m": LINKS,
        "vector.hnsw.ef_construction": BUILD_CANDIDATES,
    }


def missing_index(database: Database, label: str, properties: tuple[str, ...]) -> Cypher | None:
    """Return the statement that creates a range index, unless there is one."""
    for index in list_indexes(database).values():
        is_on_label = (index.type, index.labels) == ("RANGE", [label])
        if is_on_label and set(index.properties or ()) == set(properties):
            return None
    listed = Cypher(", ".join(f"n.{quote(name)}" for name in properties))
    return statement("index/advise", label=quote(label), properties=listed)


def drop_index(database: Database, name: str) -> None:
    database.write(statement("index/drop", index=quote(name)))


def build_indexes(
    database: Database,
    target: Target,
    names: dict[str, str],
    settings: dict[str, Any],
    context: Context,
) -> None:
    """Create those of the indexes (named by label) that are missing, and wait for all."""
    for label, name in names.items():
        slots = {"index": quote(name), "label": quote(label), "property": quote(target.property)}
        kind = "index/create" if settings else "index/create_range"
        database.write(statement(kind, **slots), settings=settings)
    started = time.monotonic()
    while True:
        existing = list_indexes(database)
        for name in names.values():
            # IF NOT EXISTS also keeps, without a word, a different index that is in the way.
            if name not in existing or not existing[name].has(settings):
                reason = existing[name].failure if name in existing else ""
                raise DatabaseError(
                    f"The values are written, but the index {name} was not built as asked: "
                    f"{(reason or 'another took its place').splitlines()[0]}. Run the job again."
                )
        indexes = [existing[name] for name in names.values()]
        if all(index.state == "ONLINE" for index in indexes):
            return
        context.progress(sum(index.percent for index in indexes), 100 * len(indexes))
        time.sleep(min(0.02 + (time.monotonic() - started) / 40, 1))
