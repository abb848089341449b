"""Loads statements from `cypher/` and fills their `{{slots}}`.

Values travel as parameters, but for the few that a statement printed for a user has to hold.
"""

import json
import re
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time
from functools import cache
from pathlib import Path
from typing import NewType

Cypher = NewType("Cypher", str)
"""Text that is safe to put in a statement: a quoted name, or Cypher built from such."""

_PACKAGE = Path(__file__).parents[1]
# The wheel holds the folder inside the package; a checkout holds it alongside.
_FOLDER = _PACKAGE / "cypher" if (_PACKAGE / "cypher").is_dir() else _PACKAGE.parent / "cypher"
_SLOT = re.compile(r"\{\{(\w+)\}\}")
_ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r"})


def quote(name: str) -> Cypher:
    """Quote a label, type, property or index name.

    >>> quote("in `stock`")
    '`in ``stock```'
    """
    # Cypher decodes \uXXXX even inside backticks, so a backslash is itself written as one.
    return Cypher("`" + name.replace("\\", "\\u005C").replace("`", "``") + "`")


def any_label(labels: Iterable[str]) -> Cypher:
    return Cypher("|".join(map(quote, labels)))


def literal(value: object) -> Cypher:
    """Write out a value, for a statement that has to stand without parameters.

    >>> print(literal({"names": ["it's", 7, None]}))
    {`names`: ['it\\'s', 7, null]}
    """
    if isinstance(value, Mapping):
        entries = (f"{quote(name)}: {literal(each)}" for name, each in value.items())
        return Cypher(f"{{{', '.join(entries)}}}")
    if isinstance(value, list | tuple):
        return Cypher(f"[{', '.join(map(literal, value))}]")
    if isinstance(value, datetime | date | time):
        return Cypher(f"{type(value).__name__}({literal(value.isoformat())})")
    if isinstance(value, str):
        return Cypher(f"'{value.translate(_ESCAPES)}'")
    return Cypher(json.dumps(value))


def comment_of(path: str) -> str:
    """Return what a file says of itself."""
    return "\n".join(line for line in _lines(path) if line.startswith("//"))


def statement(path: str, /, **slots: Cypher) -> Cypher:
    """Return `cypher/<path>.cypher` with its slots filled, in one pass."""
    return Cypher(_SLOT.sub(lambda slot: slots[slot[1]], _read(path)))


@cache
def _read(path: str) -> str:
    return "\n".join(line for line in _lines(path) if not line.startswith("//"))


def _lines(path: str) -> list[str]:
    return (_FOLDER / f"{path}.cypher").read_text(encoding="utf-8").splitlines()
