"""Timing and printing that the benchmarks share."""

import multiprocessing
import re
from collections.abc import Callable
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any


def timed(work: Callable[[], Any], once_above: float = 20) -> tuple[float, Any]:
    """Return the median seconds of three runs, or of one if it is slow, and the last result."""
    times: list[float] = []
    while len(times) < 3 and not (times and times[0] > once_above):
        started = perf_counter()
        result = work()
        times.append(perf_counter() - started)
    return median(times), result


def in_child(work: Callable[..., Any], *arguments: Any, limit: float, start: str = "spawn") -> Any:
    """Return `work(*arguments)` from a new process, or None if it takes over `limit` seconds."""
    with multiprocessing.get_context(start).Pool(1) as pool:
        try:
            return pool.apply_async(work, arguments).get(limit)
        except multiprocessing.TimeoutError:
            return None


def peak_gigabytes() -> float:
    """The most memory that this process has held. getrusage would count its parent's too."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e9


def with_peak(seconds: float, gigabytes: float) -> str:
    return f"{seconds:.{2 if seconds < 10 else 3}g} ({gigabytes:.2f})"


def header(*names: str) -> None:
    """Start a Markdown table."""
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)
