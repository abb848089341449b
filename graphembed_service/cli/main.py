"""The `graphembed` command. Commands import what they need when called, so that help is quick."""

import logging
import os
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version

from cyclopts import App, CycloptsError, Group, Parameter

from graphembed_service.cli import (
    admin,
    clusters,
    db,
    demo,
    embed,
    evaluate,
    export,
    methods,
    queries,
    report,
    run,
    serve,
    setup,
)
from graphembed_service.cli.output import complain
from graphembed_service.core.errors import GraphEmbedError

app = App(
    name="graphembed",
    help="Keep node embeddings in Neo4j fresh.",
    version=lambda: version("graphembed"),
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
COMMANDS: dict[str, list[Callable[..., None] | App]] = {
    "Trying it": [demo.demo, methods.methods, db.app],
    "Setting up": [setup.init, setup.check, setup.schema, setup.completion],
    "Running jobs": [
        run.run,
        serve.serve,
        admin.status,
        admin.history,
        admin.cancel,
        admin.pause,
        admin.resume,
        run.accept,
        run.rollback,
        run.place,
        admin.drop,
    ],
    "Queries": [
        queries.similar,
        queries.recommend,
        queries.score,
        clusters.clusters,
        admin.cypher,
        export.export,
    ],
    "With or without a database": [
        embed.embed,
        clusters.cluster,
        clusters.spectrum,
        evaluate.evaluate,
        report.report,
    ],
}
for title, commands in COMMANDS.items():
    group = Group.create_ordered(title)
    for position, command in enumerate(commands):
        if isinstance(command, App):
            command.group, command.sort_key = group, position
            app.command(command)
        else:
            app.command(command, group=group, sort_key=position)


def execute(arguments: Sequence[str]) -> int:
    """Run a command and return its exit code: 0 done, 1 failed, 2 bad usage or configuration."""
    try:
        app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except CycloptsError as error:
        complain(f"{error} See --help.")
        return 2
    except GraphEmbedError as error:
        complain(str(error))
        return error.exit_code
    except MemoryError:
        complain("Out of memory. Use fewer dimensions, a smaller graph or a larger machine.")
        return 1
    except KeyboardInterrupt:
        complain("Interrupted. It is safe to run the command again.")
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def main() -> None:
    # The driver logs each retry; what does not heal reaches the user as an error of ours.
    logging.getLogger("neo4j").addHandler(logging.NullHandler())
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(execute(sys.argv[1:]))
