"""Removes exactly what a job wrote."""

from dataclasses import dataclass, field

from graphembed_service.core.context import Context
from graphembed_service.store.index import drop_index, list_indexes
from graphembed_service.store.lease import Lease
from graphembed_service.store.ledger import Mark, Target, forget_record, read_ledger, read_outputs
from graphembed_service.store.ownership import read_marks
from graphembed_service.store.relationships import remove_relationships
from graphembed_service.store.writer import Writer


@dataclass
class Dropped:
    values: int = 0
    foreign: int = 0
    """Values of the job's properties that someone else wrote, which were left in place."""
    relationships: int = 0
    indexes: list[str] = field(default_factory=list)


def drop_outputs(lease: Lease, job: str, context: Context) -> Dropped:
    """Each record goes last, so that a drop that is cut off can be run again."""
    database, dropped = lease.database, Dropped()
    for record in read_outputs(database, job):
        target = Target(job, record["property"], ())
        for index in list_indexes(database).values():
            if index.name in record["indexes"] and index.covers(target.property):
                drop_index(database, index.name)
                dropped.indexes.append(index.name)
        ledger = read_ledger(database, target, record)
        held: dict[str, Mark] = {}
        for label in record["labels"]:
            held |= read_marks(database, target, label)
        dropped.foreign += sum(not ledger.owns(*entry) for entry in held.items())
        dropped.values += Writer(database, target, ledger.owns, context).remove(
            {*held, *ledger.ids}
        )
        for kind in record.get("relationshipTypes", ()):
            dropped.relationships += remove_relationships(lease, job, kind, context)
        forget_record(database, job, target.property)
    return dropped
