"""Lists of jars, each pinned by its Maven coordinates and its content."""

from dataclasses import dataclass
from pathlib import Path

MIRROR_VARIABLE = "GRAPHEMBED_MAVEN_MIRROR"


@dataclass(frozen=True)
class Pin:
    """One jar: group:artifact:version[:classifier], and what its content must be."""

    coordinate: str
    size: int
    sha256: str

    @property
    def filename(self) -> str:
        # Two groups may use one artifact name, so the group is part of the file's name.
        return self.coordinate.replace(":", "-") + ".jar"

    def is_in(self, folder: Path) -> bool:
        # A jar gets its name only once its sum is checked, so later starts need not hash it.
        path = folder / self.filename
        return path.is_file() and path.stat().st_size == self.size


def read_pins(listing: Path) -> list[Pin]:
    """Read a list that `scripts/pin_jars.py` wrote."""
    lines = listing.read_text(encoding="utf-8").splitlines()
    rows = [line.split() for line in lines if line.strip() and not line.startswith("#")]
    return [Pin(coordinate, int(size), sha256) for coordinate, size, sha256 in rows]
