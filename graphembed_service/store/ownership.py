"""Decides, before any work, whether a job may write its property."""

from dataclasses import dataclass
from typing import Any

from graphembed_service.core.errors import ConfigurationError
from graphembed_service.store.database import Database
from graphembed_service.store.index import Index, default_index_name, list_indexes
from graphembed_service.store.ledger import Ledger, Mark, Target, read_ledger, read_records
from graphembed_service.store.scan import scan_label
from graphembed_service.store.statements import Cypher, quote, statement

_REMEDY = "Choose another `property`, or run once with --take-over"


@dataclass(frozen=True)
class Survey:
    """What the target property holds, and what stands on it."""

    target: Target
    take_over: bool
    record: dict[str, Any]
    """The output's record; empty before its first run."""
    ledger: Ledger
    marks: dict[str, Mark]
    """By element id, for each node of the job's labels that has a value."""
    index_names: dict[str, str]
    """By label: the name that the job's index has or will have."""
    own_indexes: list[Index]
    rival_jobs: list[str]
    """Jobs that the property is being taken from."""
    tolerated_indexes: list[str]
    """Other people's indexes that the user has said may receive our vectors."""


def survey_target(database: Database, target: Target, *, take_over: bool) -> Survey:
    """Raise ConfigurationError if writing would change something that is not the job's."""
    records = read_records(database, target)
    record = records.pop(target.job, {})
    rivals = [job for job, other in records.items() if _overlap(database, target, other["labels"])]
    if rivals and not take_over:
        raise ConfigurationError(f"The job {rivals[0]!r} writes {target.property!r}. {_REMEDY}.")

    names = {label: default_index_name(target, label) for label in target.labels()}
    ours = {*names.values(), *record.get("indexes", ())}
    own, tolerated = [], []
    for index in list_indexes(database).values():
        labels = index.labels or []
        if not index.covers(target.property):
            if index.name in names.values():
                raise ConfigurationError(
                    f"The index {index.name} is in the way of this job's. Rename the job."
                )
        elif index.name in ours or (take_over and _in_our_place(index, target)):
            # A taken index keeps its name, so that the user's queries go on working.
            own.append(index)
            names |= {label: index.name for label in labels if label in names}
        elif _overlap(database, target, labels):
            if not take_over and index.name not in record.get("toleratedIndexes", ()):
                raise ConfigurationError(
                    f"The index {index.name} on {labels[0]}.{target.property} is not this job's, "
                    f"and covers its nodes. {_REMEDY}."
                )
            tolerated.append(index.name)

    marks: dict[str, Mark] = {}
    ledger = read_ledger(database, target, record)
    for label in target.labels():
        held = read_marks(database, target, label)
        # A few foreign values among ours are the user's edits, which a run leaves in place.
        is_new = label not in record.get("labels", ())
        foreign = sum(not ledger.owns(*entry) for entry in held.items()) if is_new else 0
        if foreign and not take_over:
            raise ConfigurationError(
                f"{foreign:,} {label} nodes hold a {target.property!r} that this job did not "
                f"write. {_REMEDY} to replace it."
            )
        marks |= held
    return Survey(target, take_over, record, ledger, marks, names, own, rivals, tolerated)


def read_marks(database: Database, target: Target, label: str) -> dict[str, Mark]:
    """Return the mark of each value that the label's nodes hold, by element id."""
    has_value = Cypher(f"n.{quote(target.property)} IS NOT NULL")
    return scan_label(database, label, has_value, target.mark(), {})


def _in_our_place(index: Index, target: Target) -> bool:
    places = [([label], [target.property]) for label in target.labels()]
    return index.type == "VECTOR" and (index.labels, index.properties) in places


def _overlap(database: Database, target: Target, labels: list[str]) -> bool:
    return any(
        label == other
        or database.read(
            statement("schema/labels_overlap", label=quote(label), other=quote(other))
        )[0][0]
        for label in target.labels()
        for other in labels
    )
