"""Read the classes of nodes from delimited text."""

from collections import defaultdict
from pathlib import Path

from graphembed_service.core.context import Context
from graphembed_service.files.contents import check_text, naming_errors, read_contents
from graphembed_service.files.layout import find_layout, known_header, sample_lines


def read_labels(path: Path, context: Context) -> dict[str, list[str]]:
    """Return each key's labels: the column called `label`, or else the second.

    Any other header passes for a row, whose key then names no node.
    """
    with naming_errors(path):
        check_text(data := read_contents(path))
        layout = known_header(data, sample_lines(data), ["label"], context)
        layout = layout or find_layout(data, False, [], context)
        names = [name.casefold() for name in layout.names or ()]
        column = names.index("label") if "label" in names else 1
        keys, labels = layout.table.columns([int(column == 0), column], context)
    found = defaultdict(list)
    for key, label in zip(keys.codes.tolist(), labels.codes.tolist(), strict=True):
        if labels.values[label]:
            found[keys.values[key]].append(labels.values[label])
    return found
