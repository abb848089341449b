"""Where a run's work is done: in its own process, or on the Dask cluster that the job names."""

from collections.abc import Callable

from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError
from graphembed_service.jobs.compute import compute
from graphembed_service.jobs.inputs import Inputs, Size
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.published import Published
from graphembed_service.jobs.result import Result
from graphembed_service.store.database import Database


class Site:
    """This process."""

    def __init__(self, job: Job, context: Context) -> None:
        self.job, self.context = job, context

    def plan(self, size: Callable[[], Size]) -> None:
        """Decide, before any vector is held, where those of such a graph are to lie.

        Finding the size takes a while, so only a site that has a choice asks for it.
        """

    def compute(self, inputs: Inputs, published: Published) -> Result:
        return compute(self.job, inputs, published, self.context)


def on_site[Outcome](
    job: Job, database: Database, context: Context, work: Callable[[Site], Outcome]
) -> Outcome:
    """Do work that is safe to start over, as it is when a Dask worker dies."""
    if not job.dask:
        return work(Site(job, context))
    if not database.credentials:
        raise ConfigurationError(
            "Dask's workers cannot share your driver. Give run_job a database from `connect`."
        )
    try:
        from graphembed_service.jobs.dask_site import on_cluster
    except ModuleNotFoundError as error:
        raise ConfigurationError(
            f"{job.name!r} uses Dask, but {error.name} is missing. Install graphembed[dask]."
        ) from None
    return on_cluster(job, context, work)
