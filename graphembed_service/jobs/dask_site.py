"""Runs a job on Dask: whole on one worker if it fits there, and else partitioned by rows."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import dask
from distributed import Client, KilledWorker, LocalCluster, get_worker

from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError, GraphEmbedError
from graphembed_service.core.memory import machine_memory, memory_limit
from graphembed_service.jobs.compute import compute
from graphembed_service.jobs.dask_team import WorkerLostError, form_team
from graphembed_service.jobs.estimate import estimate, worker_bytes
from graphembed_service.jobs.inputs import Inputs, Size
from graphembed_service.jobs.job import Job
from graphembed_service.jobs.published import Published
from graphembed_service.jobs.result import Result
from graphembed_service.jobs.sites import Site
from graphembed_service.numerics.team import Team

USABLE_SHARE = 0.8
"""Of a worker's memory limit. Above it, Dask pauses the worker."""
_ATTEMPTS, _WAIT_SECONDS = 3, 20
_MORE_MEMORY = "Give the workers more memory, or lower the dimensions."


def on_cluster[Outcome](job: Job, context: Context, work: Callable[[Site], Outcome]) -> Outcome:
    with _connect(job.dask or "") as client:
        expected = 1
        for _ in range(_ATTEMPTS):
            limits = _memory_limits(client, expected)
            try:
                with form_team(client, list(limits)) as team, memory_limit(sum(limits.values())):
                    return work(_DaskSite(job, context, client, team, min(limits.values())))
            except WorkerLostError as error:
                context.note(f"The run started over. {error}")
                lost, expected = error, len(limits)
    raise GraphEmbedError(
        f"{lost} That happened {_ATTEMPTS} times. If Dask's log says that workers ran out of "
        "memory, add some; and check that this machine can reach each of them."
    )


class _DaskSite(Site):
    def __init__(self, job: Job, context: Context, client: Client, team: Team, limit: int) -> None:
        super().__init__(job, context)
        self._client, self._team, self._limit = client, team, limit

    def plan(self, size: Callable[[], Size]) -> None:
        job, team, usable = self.job, self._team, USABLE_SHARE * self._limit
        nodes, edges, largest = size()
        if (whole := 1e9 * estimate(job, nodes, edges, largest).refresh_gigabytes) <= usable:
            return
        room = f"and a worker may use {usable / 1e9:,.1f} GB"
        if not job.can_be_partitioned():
            raise ConfigurationError(
                f"{job.name!r} needs about {whole / 1e9:,.1f} GB, {room}. Only plain netmf, "
                f"laplacian-eigenmaps, grarep and fastrp jobs are partitioned. {_MORE_MEMORY}"
            )
        if (each := worker_bytes(job, nodes, edges, team.size)) > usable:
            raise ConfigurationError(
                f"{job.name!r} needs about {each / 1e9:,.1f} GB on each of {team.size} workers, "
                f"{room}. Add workers. {_MORE_MEMORY}"
            )
        team.partitions = True
        self.context.note(f"The graph is partitioned over {team.size} Dask workers.")

    def compute(self, inputs: Inputs, published: Published) -> Result:
        if self._team.partitions:
            return super().compute(inputs, published)
        # Sent with the task, the inputs outlive a worker, and Dask runs it again elsewhere.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            task = self._client.submit(_Fit(self.job, inputs, published, self._limit), pure=False)
        try:
            while not task.done():
                self.context.current_phase = "fit"
                self.context.progress(0)
                with suppress(TimeoutError):
                    task.exception(timeout=0.2)
            result, timings = task.result()
        except KilledWorker:
            raise GraphEmbedError(f"Each worker that took the fit died. {_MORE_MEMORY}") from None
        finally:
            task.cancel()
        self.context.timings.update(timings)
        for note in result.summary.notes:
            self.context.note(note)
        return result


class _Fit:
    """A task with no arguments, which Dask would search and, on failure, log."""

    def __init__(self, job: Job, inputs: Inputs, published: Published, limit: int) -> None:
        self._arguments, self._limit = (job, inputs, published), limit

    def __call__(self) -> tuple[Result, dict[str, float]]:
        worker = get_worker()
        state = worker.state.tasks[worker.get_current_task()]

        def stop_if_unwanted(*_: object) -> None:
            if state.state == "cancelled":
                raise GraphEmbedError("The run was stopped.")

        with memory_limit(self._limit):
            return compute(*self._arguments, context := Context(stop_if_unwanted)), context.timings


class _Client(Client):  # type: ignore[misc]
    """Dask leaves one that fails to start for the garbage collector to close. That takes a lock
    which the next client holds while it starts, and then that one fails too."""

    def start(self, **options: object) -> None:
        try:
            super().start(**options)
        except Exception:
            self.close()
            raise


@contextmanager
def _connect(address: str) -> Iterator[Client]:
    with ExitStack() as stack:
        cluster = stack.enter_context(_local_cluster()) if address == "local" else address
        try:
            client = _Client(cluster, set_as_default=False, timeout=_WAIT_SECONDS)
        except (OSError, ValueError, TypeError) as error:
            raise ConfigurationError(
                f"Cannot reach the Dask scheduler: {error}. Check `dask`, and for tls:// the "
                "certificates in Dask's configuration."
            ) from None
        yield stack.enter_context(client)


def _local_cluster() -> LocalCluster:
    return LocalCluster(
        n_workers=os.cpu_count(),
        threads_per_worker=1,
        env={"NUMBA_NUM_THREADS": "1"},
        host="127.0.0.1",
        # Without certificates, any other user of the machine could have the workers run code.
        security=True,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        silence_logs=logging.ERROR,
    )


def _memory_limits(client: Client, expected: int) -> dict[str, int]:
    """Return each worker's, after giving those that were lost a moment to come back."""
    with suppress(TimeoutError):
        client.wait_for_workers(expected, timeout=_WAIT_SECONDS)
    if not (workers := client.scheduler_info(n_workers=-1)["workers"]):
        raise GraphEmbedError("The Dask cluster has no worker. Start some with `dask worker`.")
    return {address: each["memory_limit"] or machine_memory() for address, each in workers.items()}
