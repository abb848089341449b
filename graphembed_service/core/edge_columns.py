"""Which columns of an edge table hold the two ends and the weight."""

import re
from collections.abc import Sequence

from graphembed_service.core.errors import ConfigurationError, DataError, enumerate_some, suggest

END_NAMES = [
    ("source", "target"),
    ("source", "destination"),
    ("source", "dest"),
    ("from", "to"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("src", "trg"),
    ("start", "end"),
    ("origin", "destination"),
    ("origin", "dest"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("child", "parent"),
    ("node1", "node2"),
    ("id1", "id2"),
    ("u", "v"),
]
"""Pairs of names for the source and the target. The first pair that a table has is used."""

WEIGHT_NAMES = {"weight", "weights", "edgeweight", "strength"}


def choose_columns(
    names: Sequence[str],
    *,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    option: str = "--{}",
) -> tuple[int, int, int | None]:
    """Return the positions of the source, target and weight columns.

    `source`, `target` and `weight` are a name or a number from 1; `weight="none"` ignores
    weights. Columns whose names are all numbers are taken in order. `option` is how messages
    spell these arguments: `"--{}"` for a command, `"{}="` for Python.

    >>> choose_columns(["Weight", "To", "From"])
    (2, 1, 0)
    >>> choose_columns(["user", "film", "stars"], weight="stars")
    (0, 1, 2)
    """
    unweighted = weight is not None and weight.casefold() == "none"
    asked = {"source": source, "target": target, "weight": None if unweighted else weight}
    chosen = {
        role: find_column(choice, names, option.format(role))
        for role, choice in asked.items()
        if choice is not None
    }
    if len(set(chosen.values())) < len(chosen):
        options = " and ".join(option.format(role) for role in chosen)
        raise ConfigurationError(f"{options} must name different columns.")

    free = [index for index in range(len(names)) if index not in chosen.values()]
    if all(name.isdigit() for name in names):
        # A third column is the weight only in the usual layout, with the ends in front.
        usual = max(chosen.get("source", 0), chosen.get("target", 0)) < 2
        roles = ["source", "target", "weight"] if usual else ["source", "target"]
        chosen |= zip([role for role in roles if role not in chosen], free, strict=False)
    else:
        _choose_by_name(names, chosen, free, option)

    if "source" not in chosen or "target" not in chosen:
        raise DataError(
            f"Cannot tell which of the columns {enumerate_some(list(map(repr, names)), 12)} hold "
            f"an edge's two ends. Name them with {option.format('source')} and "
            f"{option.format('target')}."
        )
    return chosen["source"], chosen["target"], None if unweighted else chosen.get("weight")


def end_names(names: Sequence[str]) -> tuple[str, str] | None:
    """Return the usual pair of names for an edge's ends that these columns have, if any."""
    plain = set(map(plain_name, names))
    return next((pair for pair in END_NAMES if plain.issuperset(pair)), None)


def plain_name(name: str) -> str:
    """Drop case, punctuation, neo4j-admin's types and endings such as `_id`.

    >>> [plain_name(name) for name in ["FromNodeId", "sku:END_ID(Product)", "weight:float"]]
    ['from', 'end', 'weight']
    """
    name = name.casefold()
    if end := re.search(r":(start|end)_id\b", name):
        return end[1]
    letters = re.sub(r"[\W_]", "", name.partition(":")[0])
    return re.sub(r"(?<=.)(node)?(id|key|name)?$", "", letters, count=1)


def _choose_by_name(
    names: Sequence[str], chosen: dict[str, int], free: list[int], option: str
) -> None:
    """Fill the roles that `chosen` lacks from the `free` columns."""
    usual = {"weight": WEIGHT_NAMES}
    if pair := end_names(names):
        usual |= {"source": {pair[0]}, "target": {pair[1]}}
    else:
        usual |= {"source": {"source", "src", "from"}, "target": {"target", "dst", "to"}}
    for role, accepted in usual.items():
        matches = [index for index in free if plain_name(names[index]) in accepted]
        if role in chosen or not matches:
            continue
        if len(matches) > 1:
            rivals = " and ".join(f"{index + 1} ({names[index]!r})" for index in matches)
            raise DataError(
                f"Columns {rivals} could each be the {role}. Choose with {option.format(role)}."
            )
        chosen[role] = matches[0]

    # A column with no name is a row number, or follows a separator at the end of the line.
    rest = [index for index in free if index not in chosen.values() and names[index]]
    missing = [role for role in ("source", "target") if role not in chosen]
    if len(rest) == len(missing):
        chosen.update(zip(missing, rest, strict=True))


def find_column(choice: str, names: Sequence[str], option: str) -> int:
    for spell in (str, str.casefold, lambda name: name.partition(":")[0].casefold() or name):
        matches = [index for index, name in enumerate(names) if spell(name) == spell(choice)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise ConfigurationError(
                f"{option} {choice!r} names {len(matches)} columns. Give the column's number."
            )
    if choice.isdecimal() and 1 <= int(choice) <= len(names):
        return int(choice) - 1
    raise ConfigurationError(f"{option} {choice!r} names no column. {suggest(choice, names)}")
