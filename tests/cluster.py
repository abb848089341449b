"""A real Dask cluster: separate worker processes on loopback."""

import logging
from contextlib import contextmanager

import dask
from distributed import Client, LocalCluster

# A dead worker's port refuses at once, and Dask would go on trying it for half a minute.
IMPATIENT = {"distributed.comm.timeouts.connect": "3s"}


@contextmanager
def cluster(workers, memory_limit="2GB"):
    """Yield a client, whose `scheduler.address` is what a job names."""
    with (
        dask.config.set(IMPATIENT),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=memory_limit,
            env={"NUMBA_NUM_THREADS": "1"},
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            silence_logs=logging.ERROR,
        ) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client
