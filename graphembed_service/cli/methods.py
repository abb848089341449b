"""`graphembed methods`."""

from dataclasses import asdict
from typing import Any

from graphembed_service.cli.options import Json
from graphembed_service.cli.output import print_json, print_table


def methods(name: str | None = None, /, *, as_json: Json = False) -> None:
    """Say which method suits which job, or show one method's parameters.

    Parameters
    ----------
    name
        A method to describe in full.
    """
    from graphembed_service.jobs.settings import make_method
    from graphembed_service.methods.registry import CLUSTERINGS, METHODS, SUITS

    described: list[dict[str, Any]] = [
        {
            "name": method.name,
            "suits": SUITS[method.name],
            "geometry": getattr(method, "geometry", "clusters"),
            **asdict(method.theory),
            "parameters": method.describe_parameters(),
        }
        for method in map(make_method, [name] if name else [*METHODS, *CLUSTERINGS])
    ]
    if as_json:
        print_json(described)
    elif name is None:
        print_table(
            ("Method", "Geometry", "Suits"),
            [[each[part] for part in ("name", "geometry", "suits")] for each in described],
        )
    else:
        parameters = described[0].pop("parameters")
        title, *rows = ((part.capitalize(), text) for part, text in described[0].items())
        print_table(title, rows)
        print()
        print_table(
            ("Parameter", "Default", "Meaning"), [list(each.values()) for each in parameters]
        )
