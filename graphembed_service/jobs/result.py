"""What a fit gives, and the file that keeps it."""

import json
import os
import zipfile
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
import pandas as pd

from graphembed_service.analysis.health import Health
from graphembed_service.core.arrays import Floats, Hashes, Integers, Learnt, slices
from graphembed_service.core.errors import GraphEmbedError
from graphembed_service.numerics.shards import new_block
from graphembed_service.numerics.team import LOCAL_ROWS

FORMAT = 1
_LEARNT, _VECTORS = "learnt.", "vectors.npy"
_BY_NODE = ("names", "pieces", "vectors", "cluster_ids")


@dataclass(frozen=True)
class Summary:
    loss: float | None
    stopped: str
    space: str
    health: Health
    frame: str = ""
    geometry: str | None = None
    halves: bool = False
    dimensions: int | None = None
    drift: float | None = None
    """The median move from the published vectors: 1 - cosine, or a distance."""
    clusters: int | None = None
    next_cluster: int = 0
    gap: str | None = None
    """How well the eigenvalues support that count of clusters."""
    width: float | None = None
    notes: list[str] = field(default_factory=list)

    def as_json(self) -> str:
        return json.dumps(asdict(self), default=float)

    @classmethod
    def parse(cls, text: str) -> Self:
        values = json.loads(text)
        return cls(**values | {"health": Health(**values["health"])})


@dataclass(frozen=True)
class Result:
    """The values exactly as they are to stand in the database."""

    summary: Summary
    names: Hashes
    """Those of the nodes that get a value. The next three have a row for each."""
    pieces: Integers
    vectors: Floats | None = None
    cluster_ids: Integers | None = None
    pairs: Integers | None = None
    """The rows of the two ends of each edge of a similarity graph that is to be written back."""
    weights: Floats | None = None
    learnt: Learnt = field(default_factory=dict)

    def values(self) -> list[Floats | Integers]:
        """Return one array for each of the job's targets."""
        return [each for each in (self.vectors, self.cluster_ids) if each is not None]

    def among(self, names: Hashes) -> tuple[Self, Integers]:
        """Return the part whose nodes have these names, and where each of those is among them."""
        rows = pd.Index(names).get_indexer(pd.Index(self.names))
        if (found := rows >= 0).all():
            return self, rows
        parts = {name: value[found] for name in _BY_NODE if (value := vars(self)[name]) is not None}
        if self.pairs is not None and self.weights is not None:
            whole = found[self.pairs].all(axis=1)
            parts["pairs"] = (np.cumsum(found) - 1)[self.pairs[whole]]
            parts["weights"] = self.weights[whole]
        return replace(self, **parts), rows[found]


@dataclass(frozen=True)
class Origin:
    """What a result was computed from."""

    database: str
    previous_run: str | None
    """The last run of the job that was written in full."""
    graph: str
    parameters: str
    properties: list[str]
    read_at: str = field(default="", compare=False)

    def source(self) -> list[str]:
        return [self.database, self.graph, self.parameters]


def save_result(path: Path, result: Result, origin: Origin) -> None:
    arrays: dict[str, Any] = {
        name: value for name, value in vars(result).items() if isinstance(value, np.ndarray)
    }
    arrays.pop("vectors", None)
    arrays |= {_LEARNT + name: value for name, value in result.learnt.items()}
    about = {"format": FORMAT, "origin": asdict(origin)}
    partial = path.with_suffix(".partial")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with partial.open("w+b") as file:
                np.savez(file, about=json.dumps(about), summary=result.summary.as_json(), **arrays)
                if result.vectors is not None:
                    _append_vectors(file, result.vectors)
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


def load_result(path: Path, wanted: Origin | None = None) -> tuple[Result, Origin] | None:
    """Return None for a file that is missing or damaged, or not of the `wanted` origin."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
            about = json.loads(str(saved["about"]))
            if about["format"] != FORMAT:
                return None
            if (origin := Origin(**about["origin"])) != (wanted or origin):
                return None
            arrays: dict[str, Any] = {
                name: _read_vectors(saved.zip) if name == "vectors" else saved[name]
                for name in saved
                if name != "about"
            }
    except OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile:
        return None
    learnt = {
        name.removeprefix(_LEARNT): arrays.pop(name) for name in list(arrays) if _LEARNT in name
    }
    return Result(Summary.parse(str(arrays.pop("summary"))), **arrays, learnt=learnt), origin


def _append_vectors(file: BinaryIO, vectors: Floats) -> None:
    """Here and in reading, they pass a run of rows at a time, since they may be partitioned."""
    header = {"descr": vectors.dtype.str, "fortran_order": False, "shape": vectors.shape}
    with (
        zipfile.ZipFile(file, "a") as archive,
        archive.open(_VECTORS, "w", force_zip64=True) as out,
    ):
        np.lib.format.write_array_header_1_0(out, header)
        for rows in slices(len(vectors), LOCAL_ROWS):
            out.write(vectors[rows].tobytes())


def _read_vectors(archive: zipfile.ZipFile) -> Floats:
    with archive.open(_VECTORS) as file:
        np.lib.format.read_magic(file)
        (n_rows, width), _, dtype = np.lib.format.read_array_header_1_0(file)
        vectors = new_block(n_rows, width, dtype)
        for rows in slices(n_rows, LOCAL_ROWS):
            size = (rows.stop - rows.start) * width * dtype.itemsize
            vectors[rows] = np.frombuffer(file.read(size), dtype).reshape(-1, width)
    return vectors
