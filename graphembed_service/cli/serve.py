"""`graphembed serve`."""

from typing import Annotated

from cyclopts import Parameter, validators

from graphembed_service.cli.options import DEFAULT_JOB_OPTIONS, JobOptions


def serve(
    *,
    workers: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 2,
    listen: str | None = None,
    options: JobOptions = DEFAULT_JOB_OPTIONS,
) -> None:
    """Run the jobs on their schedules and on request from Cypher, until stopped.

    Parameters
    ----------
    workers
        How many jobs may run at once.
    listen
        HOST:PORT for /healthz, /readyz and /metrics; by default 127.0.0.1:9464.
    """
    from graphembed_service.service.server import Service
    from graphembed_service.store.credentials import read_credentials

    Service(options.config, read_credentials(options.credentials), workers).serve(listen)
