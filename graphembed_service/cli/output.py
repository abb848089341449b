"""Results go to standard output; progress, notes and errors to standard error."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from datetime import datetime
from pathlib import Path
from typing import Any

from graphembed_service.core.context import Context

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


@contextmanager
def working() -> Iterator[Context]:
    """Yield a context that draws progress bars on a terminal. Its notes are printed at the end."""
    context = Context()
    try:
        with _progress_bars(context):
            yield context
    finally:
        for note in context.notes:
            print(f"Note: {plain(note)}", file=sys.stderr)


def complain(message: str) -> None:
    print(f"Error: {plain(' '.join(message.splitlines()))}", file=sys.stderr)


def print_json(result: Any) -> None:
    print(json.dumps(result, indent=2, default=_as_text))


def say(as_json: bool, text: str, /, **facts: Any) -> None:
    if as_json:
        print_json(facts)
    else:
        print(text)


def reporting_beside(output: Path) -> AbstractContextManager[object]:
    """Keep a report out of standard output if the result goes there."""
    return redirect_stdout(sys.stderr if str(output) == "-" else sys.stdout)


def print_table(names: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [[plain(str(cell)) for cell in row] for row in [names, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths, strict=True)).rstrip())


def describe_timings(timings: dict[str, float]) -> str:
    phases = ", ".join(f"{phase} {seconds:.2f}" for phase, seconds in timings.items())
    return f"{sum(timings.values()):.2f} s: {phases}"


def describe_fit(method: str, dimensions: int | None, loss: float | None, stopped: str) -> str:
    ending = stopped if loss is None else f"{stopped}, loss {loss:.6g}"
    return f"{method}{f', {dimensions} dimensions' if dimensions else ''}; {ending}"


def describe_clusters(count: int, gap: object, width: float | None) -> str:
    return f"{count:,}" + (f"; {gap}" if gap else "") + (f"; width {width:.4g}" if width else "")


def _as_text(value: object) -> str:
    return value.isoformat() if isinstance(value, datetime) else str(value)


def plain(text: str) -> str:
    """Keep users' text from steering the terminal."""
    return _CONTROL.sub(lambda control: repr(control[0])[1:-1], text)


@contextmanager
def _progress_bars(context: Context) -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress, TaskID, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
    tasks: dict[str, TaskID] = {}
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bars:

        def show(phase: str, done: float, total: float | None) -> None:
            if phase not in tasks:
                tasks[phase] = bars.add_task(phase, total=None)
            bars.update(tasks[phase], completed=done, total=total)

        context.listener = show
        yield
