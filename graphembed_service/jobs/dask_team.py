"""Makes a team of a Dask cluster's workers.

A step of a solver changes its blocks in place, which Dask's tasks cannot. So the blocks stay in the
workers' memory, and work reaches them by direct messages, as in Dask's own shuffle.
"""

import asyncio
import pickle
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any
from uuid import uuid4

import cloudpickle
from distributed import Client, Worker
from distributed.comm import connect
from distributed.protocol import to_serialize

from graphembed_service.core.errors import ConfigurationError, GraphEmbedError
from graphembed_service.numerics.team import Send, Team, Work
from graphembed_service.numerics.threads import single_threaded_blas


class WorkerLostError(GraphEmbedError):
    """A worker died or was cut off, and its part of the work with it."""


@contextmanager
def form_team(client: Client, addresses: Sequence[str]) -> Iterator[Team]:
    name = uuid4().hex
    with ExitStack() as stack:
        try:
            _check(client.run(_install, workers=list(addresses), on_error="return"))
            for rank, address in enumerate(addresses):
                line = client.sync(connect, address, **client.connection_args)
                stack.callback(client.sync, line.close)
                joining = {"name": name, "addresses": list(addresses), "rank": rank}
                client.sync(line.write, {"op": "graphembed_join", "reply": False, **joining})
                client.sync(line.read)
        except OSError as error:
            raise WorkerLostError(f"Cannot reach a Dask worker: {error}") from None
        team = Team(len(addresses), _sender(client, name, addresses))
        with team.active():
            yield team


def _check(versions: Mapping[str, Any]) -> None:
    for address, found in versions.items():
        if isinstance(found, OSError):
            raise found
        if found != version("graphembed"):
            raise ConfigurationError(
                f"The Dask worker {address} does not run graphembed {version('graphembed')}, but "
                f"answers: {found}. Install the same version on every worker."
            )


@dataclass(frozen=True)
class _Answer:
    value: Any = None
    error: Exception | None = None


def _sender(node: Client | Worker, name: str, addresses: Sequence[str]) -> Send:
    async def call(rank: int, message: bytes) -> _Answer:
        try:
            line = node.rpc(addresses[rank])
            return await line.graphembed_work(name=name, message=to_serialize(message))
        except OSError:
            return _Answer(error=WorkerLostError(f"The Dask worker {addresses[rank]} was lost."))

    async def call_all(messages: dict[int, bytes]) -> list[_Answer]:
        return await asyncio.gather(*map(call, messages, messages.values(), strict=True))

    def send(works: Mapping[int, Work]) -> list[Any]:
        # Every answer is awaited, so that no worker is still writing when a run starts over.
        messages = {rank: cloudpickle.dumps(work) for rank, work in works.items()}
        answers = asyncio.run_coroutine_threadsafe(call_all(messages), node.loop.asyncio_loop)
        for answer in answers.result():
            if answer.error:
                raise answer.error
        return [answer.value for answer in answers.result()]

    return send


def _install(dask_worker: Worker) -> str:
    if "graphembed_join" not in dask_worker.handlers:
        memberships = _Memberships(dask_worker)
        dask_worker.handlers.update(
            graphembed_join=memberships.join, graphembed_work=memberships.work
        )
    return version("graphembed")


class _Memberships:
    """The teams that one worker is in."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._teams: dict[str, tuple[Team, ThreadPoolExecutor]] = {}

    async def join(self, comm: Any, name: str, addresses: Sequence[str], rank: int) -> None:
        """Stay in the team while the leader's line is open, so that its death frees the memory."""
        team = Team(len(addresses), _sender(self._worker, name, addresses), rank)
        # One thread may wait for the other workers, while the rest answer them.
        pool = ThreadPoolExecutor(1 + len(addresses), thread_name_prefix="graphembed-team")
        self._teams[name] = team, pool
        try:
            with suppress(OSError):
                await comm.write("joined")
                await comm.read()
        finally:
            del self._teams[name]
            pool.shutdown(wait=False)

    async def work(self, name: str, message: bytes) -> Any:
        if name not in self._teams:
            return to_serialize(_Answer(error=WorkerLostError("A Dask worker was restarted.")))
        team, pool = self._teams[name]
        return to_serialize(await asyncio.wrap_future(pool.submit(partial(_do, team, message))))


def _do(team: Team, message: bytes) -> _Answer:
    try:
        with team.active():
            work = pickle.loads(message)
        with single_threaded_blas():
            return _Answer(work())
    except Exception as error:  # The leader raises it; here it would be logged with its arguments.
        return _Answer(error=error)
