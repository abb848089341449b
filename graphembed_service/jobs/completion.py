"""Records that a result stands in the database, and later tells cheaply whether it still does."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphembed_service.jobs.job import Job
from graphembed_service.jobs.result import Origin, Result
from graphembed_service.jobs.state import prune_results
from graphembed_service.store.database import Database
from graphembed_service.store.index import list_indexes
from graphembed_service.store.lease import Lease
from graphembed_service.store.ledger import checksum_of, read_checksum, update_record
from graphembed_service.store.placed import write_model


def complete(
    job: Job,
    lease: Lease,
    result: Result,
    origin: Origin,
    left_out: Sequence[str],
    /,
    *,
    kept: list[str],
    **values: Any,
) -> None:
    """`kept` are the runs whose results stay in the state folder."""
    target = job.targets()[0]
    learnt = result.learnt | {"left_out": np.array(left_out, bytes)}
    write_model(lease.database, target, lease.run, learnt)
    update_record(
        lease.database,
        target,
        completeRun=lease.run,
        count=len(result.names),
        summary=result.summary.as_json(),
        source=origin.source(),
        checksums=[number for each in result.values() for number in checksum_of(each)],
        kept=kept,
        held=None,
        **values,
    )
    prune_results(origin.database, job.name, kept)


def is_intact(job: Job, database: Database, record: dict[str, Any]) -> bool:
    """Say whether the job's indexes and values are as its last complete run left them."""
    if job.points and job.points.relationship:
        return False  # Nothing cheaper than writing them shows that those are all there.
    online = {
        (label, name)
        for index in list_indexes(database).values()
        if index.state == "ONLINE"
        for label in index.labels or ()
        for name in index.properties or ()
    }
    targets = job.targets()
    if any((label, each.property) not in online for each in targets for label in each.labels()):
        return False
    return record["checksums"] == [n for each in targets for n in read_checksum(database, each)]
