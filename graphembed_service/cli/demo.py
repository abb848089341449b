"""`graphembed demo`."""

import shlex
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from graphembed_service.cli.db import print_variables
from graphembed_service.cli.options import Json
from graphembed_service.cli.output import print_json, working
from graphembed_service.cli.queries import print_ranking
from graphembed_service.cli.run import print_report
from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError


def demo(*, keep: Path | None = None, as_json: Json = False) -> None:
    """Start a local Neo4j, load a small shop, embed it and show similar products.

    Parameters
    ----------
    keep
        A new folder in which to leave the database running, beside its job file.
    """
    from graphembed_service.jobs.demo import JOB_FILE, SHOWN, load_shop
    from graphembed_service.jobs.job_file import load_job
    from graphembed_service.jobs.local_database import connect_to, remember, start_local_database
    from graphembed_service.jobs.pipeline import run_job
    from graphembed_service.jobs.queries import similar

    with _demo_folder(keep) as folder, working() as context:
        (folder / "graphembed.toml").write_text(JOB_FILE, encoding="utf-8")
        job = load_job("shop", folder / "graphembed.toml")
        server = start_local_database(folder / "database", port=0, context=context)
        with connect_to(server) as database:
            with context.phase("load the shop"):
                load_shop(database, context)
            report = run_job(job, database, context=Context(context.listener, notes=context.notes))
            rankings = [similar(job, database, name, top=5) for name in SHOWN]
    if keep:
        remember(server)
    if as_json:
        print_json({"run": asdict(report), "similar": list(map(asdict, rankings))})
        return

    print(f"A made-up shop in Neo4j {server.version}, which knows only who bought what. The job:")
    print(f"\n{JOB_FILE}")
    print_report(report)
    for ranking in rankings:
        print(f"\n$ graphembed similar shop {shlex.quote(ranking.key)} --top 5")
        print_ranking(ranking)
    if keep:
        print(f"\nTo go on, until `graphembed db stop`:\n\ncd {shlex.quote(str(keep))}")
        print_variables(server)
    else:
        print("\nThe database is gone again. To explore it: graphembed demo --keep FOLDER")


@contextmanager
def _demo_folder(keep: Path | None) -> Iterator[Path]:
    from graphembed_service.jobs.local_database import stop_local_database

    if keep:
        try:
            keep.mkdir(parents=True)
        except OSError as error:
            raise ConfigurationError(
                f"Cannot make {keep}: {error.strerror}. Name a new folder."
            ) from None
        yield keep
        return
    # The server is detached, so being told to end must run the clean-up too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with TemporaryDirectory(prefix="graphembed-demo-") as temporary:
        try:
            yield Path(temporary)
        finally:
            stop_local_database(Path(temporary) / "database")
