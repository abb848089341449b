"""What a piece of work tells its caller while it runs: progress, timings and notes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter

type ProgressListener = Callable[[str, float, float | None], None]
"""Called with the phase, the work done, and the total if it is known."""


@dataclass
class Context:
    """Passed down through one run. A listener that raises cancels the run."""

    listener: ProgressListener | None = None
    timings: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    current_phase: str = field(default="", init=False)

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Time a step and attribute progress to it. Phases do not nest."""
        self.current_phase = name
        self.progress(0)
        started = perf_counter()
        yield
        self.timings[name] = self.timings.get(name, 0.0) + perf_counter() - started
        self.progress(1, 1)

    def progress(self, done: float, total: float | None = None) -> None:
        if self.listener:
            self.listener(self.current_phase, done, total)

    def note(self, message: str) -> None:
        """Record something that the user should know but that does not stop the run."""
        if message not in self.notes:
            self.notes.append(message)
