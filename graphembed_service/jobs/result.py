"""What a fit gives, and the file that keeps it until it is all written."""

import json
import os
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from graphembed_service.core.arrays import Floats, Integers
from graphembed_service.core.errors import GraphEmbedError

FORMAT = 1


@dataclass(frozen=True)
class Summary:
    loss: float | None
    stopped: str
    geometry: str | None = None
    halves: bool = False
    clusters: int | None = None
    gap: str | None = None
    """How well the eigenvalues support that count of clusters."""
    width: float | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Result:
    summary: Summary
    rows: Integers
    """The receivers that get a value; `vectors` and `cluster_ids` have a row for each."""
    vectors: Floats | None = None
    cluster_ids: Integers | None = None
    pairs: Integers | None = None
    """The two ends of each edge of a similarity graph that is to be written back."""
    weights: Floats | None = None


@dataclass(frozen=True)
class Origin:
    """What a result belongs to. It is of use only while all of this still holds."""

    database: str
    previous_run: str | None
    """The last run of the job that was written in full."""
    graph: str
    parameters: str


def save_result(path: Path, result: Result, origin: Origin) -> None:
    arrays: dict[str, Any] = {
        name: value for name, value in vars(result).items() if isinstance(value, np.ndarray)
    }
    about = {"format": FORMAT, "origin": asdict(origin), "summary": asdict(result.summary)}
    partial = path.with_suffix(".partial")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                np.savez(file, about=json.dumps(about, default=float), **arrays)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise GraphEmbedError(
            f"Cannot save the result in {path.parent}: {error.strerror}, so nothing was written. "
            "Mend that, or name another folder in GRAPHEMBED_STATE_DIR."
        ) from None


def load_result(path: Path, origin: Origin) -> Result | None:
    """Return the saved result if it has this origin. Any other is simply computed again."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
            about = json.loads(str(saved["about"]))
            if about["format"] != FORMAT or about["origin"] != asdict(origin):
                return None
            arrays = {name: saved[name] for name in saved if name != "about"}
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
        return None
    return Result(Summary(**about["summary"]), **arrays)
