"""Tries a job against the database without writing, and says what running it would take."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from time import perf_counter

from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError, DataError
from graphembed_service.core.graph import Graph
from graphembed_service.core.memory import machine_memory
from graphembed_service.jobs.estimate import estimate
from graphembed_service.jobs.inputs import pull_inputs
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.job_parts import Placement
from graphembed_service.jobs.pipeline import survey_job
from graphembed_service.jobs.placer import BUSY_REST, neighbourhoods
from graphembed_service.store.database import Database
from graphembed_service.store.index import missing_index
from graphembed_service.store.nodes import known_properties

PROMISED_SECONDS = 5
_FIRE_TIMES = 3


@dataclass
class Checked:
    job: str
    error: str | None = None
    nodes: int | None = None
    edges: int | None = None
    gigabytes: float | None = None
    refresh_gigabytes: float | None = None
    seconds: float | None = None
    """Of a first run."""
    poll_seconds: float | None = None
    """What one look for new nodes costs the server."""
    schedule: str | None = None
    fire_times: list[datetime] = field(default_factory=list)
    missing_indexes: list[dict[str, str]] = field(default_factory=list)
    """Each has its `purpose` and the `statement` that creates it."""
    notes: list[str] = field(default_factory=list)


def check_job(job: Job, database: Database, context: Context) -> Checked:
    """A fault of the job or of its data is returned, so that the other jobs are checked too."""
    own = Context(context.listener)
    found = Checked(job.name, notes=own.notes)
    if schedule := job.slots():
        found.schedule, moment = schedule.in_words(), datetime.now(UTC)
        for _ in range(_FIRE_TIMES):
            found.fire_times.append(
                (moment := schedule.next_after(moment)).astimezone(schedule.zone)
            )
    try:
        survey_job(job, database)
        _size(job, database, found, own)
        _indexes(job, database, found)
        if placement := job.placing():
            found.poll_seconds = _poll(job, placement, database, own)
    except (ConfigurationError, DataError) as error:
        found.error = str(error)
    return found


def _size(job: Job, database: Database, found: Checked, context: Context) -> None:
    with context.phase("pull"):
        inputs = pull_inputs(job, database, context)
    data, (linked, edges, largest) = inputs.data, inputs.size()
    found.nodes, found.edges = data.n_nodes, data.n_edges if isinstance(data, Graph) else None
    if linked < data.n_nodes:
        context.note(f"{data.n_nodes - linked:,} nodes have no edge.")
    guess = estimate(job, linked, edges, largest)
    found.gigabytes, found.refresh_gigabytes = guess.gigabytes, guess.refresh_gigabytes
    found.seconds = context.timings["pull"] + guess.fit_seconds + guess.write_seconds
    limit = (job.memory_limit or machine_memory()) / 1e9
    if guess.refresh_gigabytes > limit and not job.dask:
        remedy = "Lower the dimensions, or use `dask`"
        context.note(f"That is over the {limit:.1f} GB that it may use. {remedy}.")


def _indexes(job: Job, database: Database, found: Checked) -> None:
    wanted = [
        (nodes.label, nodes.key, "finding a node by its key") for nodes in job.targets()[0].nodes
    ]
    if job.placement and (timestamp := job.placement.timestamp):
        stamped = [label for label in job.nodes if timestamp in known_properties(database, label)]
        if not stamped:
            raise ConfigurationError(f"No node has the timestamp {timestamp!r}. Check `placement`.")
        wanted += [(label, (timestamp,), "the poll for new nodes") for label in stamped]
    for label, properties, purpose in wanted:
        if remedy := missing_index(database, label, properties):
            found.missing_indexes.append({"purpose": purpose, "statement": remedy})


def _poll(job: Job, settings: Placement, database: Database, context: Context) -> float:
    around = neighbourhoods(job, database)
    around.waiting(settings.timestamp, only_scan=True)  # The first time also plans the statement.
    started = perf_counter()
    around.waiting(settings.timestamp, only_scan=True)
    seconds = perf_counter() - started
    delay = max(settings.poll.total_seconds(), BUSY_REST * seconds) + 2 * seconds
    if delay > max(PROMISED_SECONDS, 2 * settings.poll.total_seconds()):
        remedy = (
            "Index the timestamp"
            if settings.timestamp
            else "Name an indexed `timestamp` in `placement`"
        )
        context.note(f"The poll cannot keep up: a new node may wait {delay:.0f} s. {remedy}.")
    return seconds
