"""Turn a column of text into numbers, with a decimal point or a decimal comma."""

import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from graphembed_service.core.errors import DataError
from graphembed_service.files.rows import Column

THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
"""A number whose one mark could either start the decimals or group the thousands."""


def parse_numbers(
    column: Column, separator: str, locate: Callable[[int], str], noun: str, remedy: str
) -> NDArray[np.float64]:
    """Return each row's number. `noun` and `remedy` are for the error."""
    values, codes = column

    def refuse(value: str, problem: str) -> DataError:
        place = locate(int(np.argmax(codes == values.index(value))))
        return DataError(f"{place} has the {noun} {value[:40]!r}, {problem}.")

    commas = [value for value in values if "," in value]
    points = [value for value in values if "." in value]
    # Semicolons come from spreadsheets that write decimal commas and group with points.
    doubtful = points if separator == ";" else commas
    if doubtful and all(map(THOUSANDS.fullmatch, doubtful)):
        raise refuse(
            doubtful[0],
            "whose mark could be for thousands or for decimals. Write thousands with no mark, "
            "or add a 0 to the decimals",
        )
    if commas and points and any(mark.isdigit() for mark in commas[0]):
        raise refuse(
            next((value for value in commas if "." in value), commas[0]),
            "but others here have points. Use one decimal mark, and none for thousands",
        )

    numbers = np.empty(len(values))
    for code, value in enumerate(values):
        try:
            numbers[code] = float(value.replace(",", "."))
        except ValueError:
            raise refuse(value, f"which is not a plain number. {remedy}") from None
    return numbers[codes]
