"""Writes settings as a job file holds them."""

import json
import re
from collections.abc import Mapping


def as_toml(value: object) -> str:
    """Write a value on one line.

    >>> print(as_toml({"Product": "sku", "Odd one": ["a", 'say "b"'], "n": True}))
    { Product = "sku", "Odd one" = ["a", "say \\"b\\""], n = true }
    """
    if isinstance(value, Mapping):
        entries = (f"{as_toml_key(name)} = {as_toml(each)}" for name, each in value.items())
        return f"{{ {', '.join(entries)} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def as_toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else as_toml(name)
