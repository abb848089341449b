"""Loads statements from `cypher/` and fills their `{{slots}}`.

Values never pass through here: they travel as parameters.
"""

import re
from functools import cache
from pathlib import Path
from typing import NewType

Cypher = NewType("Cypher", str)
"""Text that is safe to put in a statement: a quoted name, or Cypher built from such."""

_PACKAGE = Path(__file__).parents[1]
# The wheel holds the folder inside the package; a checkout holds it alongside.
_FOLDER = _PACKAGE / "cypher" if (_PACKAGE / "cypher").is_dir() else _PACKAGE.parent / "cypher"
_SLOT = re.compile(r"\{\{(\w+)\}\}")


def quote(name: str) -> Cypher:
    """Quote a label, type, property or index name.

    >>> quote("in `stock`")
    '`in ``stock```'
    """
    # Cypher decodes \uXXXX even inside backticks, so a backslash is itself written as one.
    return Cypher("`" + name.replace("\\", "\\u005C").replace("`", "``") + "`")


def statement(path: str, /, **slots: Cypher) -> Cypher:
    """Return `cypher/<path>.cypher` with its slots filled, in one pass."""
    return Cypher(_SLOT.sub(lambda slot: slots[slot[1]], _read(path)))


@cache
def _read(path: str) -> str:
    lines = (_FOLDER / f"{path}.cypher").read_text(encoding="utf-8").splitlines()
    return "\n".join(line for line in lines if not line.startswith("//"))
