"""Fetch pinned jars from a Maven repository into the user's cache."""

import hashlib
import logging
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError, DatabaseError
from graphembed_service.localdb.locks import exclusive

CACHE_VARIABLE = "GRAPHEMBED_CACHE"
MIRROR_VARIABLE = "GRAPHEMBED_MAVEN_MIRROR"
THREADS = 8
TIMEOUT_SECONDS = 20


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


def cache_directory() -> Path:
    chosen = os.environ.get(CACHE_VARIABLE) or user_cache_path("graphembed", appauthor=False)
    return Path(chosen).expanduser().resolve()


def fetch_jars(listing: Path, context: Context) -> Path:
    """Return a folder that holds the listed jars, after fetching those that it lacks."""
    pins = read_pins(listing)
    # The whole folder goes on the class path, so a changed list must get a new one.
    digest = hashlib.sha256("".join(pin.sha256 for pin in pins).encode()).hexdigest()
    folder = cache_directory() / "jars" / f"{listing.stem}-{digest[:8]}"
    try:
        if not all(pin.is_in(folder) for pin in pins):
            mirror = _mirror()
            folder.mkdir(parents=True, exist_ok=True)
            with context.phase(f"fetch {listing.stem}"), exclusive(folder / "fetch.lock", context):
                _fetch_missing(pins, folder, mirror, context)
    except OSError as error:
        raise DatabaseError(
            f"Cannot write to the cache at {folder}: {error.strerror}. "
            f"Set {CACHE_VARIABLE} to a writable folder with free space."
        ) from error
    return folder


def _mirror() -> str | None:
    mirror = os.environ.get(MIRROR_VARIABLE, "").strip().rstrip("/")
    if mirror and not mirror.lower().startswith(("http://", "https://")):
        raise ConfigurationError(
            f"{MIRROR_VARIABLE} does not start with https:// or http://. "
            "Set it to the address of a Maven repository, or unset it."
        )
    return mirror or None


def _fetch_missing(pins: list[Pin], folder: Path, mirror: str | None, context: Context) -> None:
    # The largest go first, so that no thread is left alone with one at the end.
    missing = sorted((pin for pin in pins if not pin.is_in(folder)), key=lambda pin: -pin.size)
    total = sum(pin.size for pin in pins)
    done = total - sum(pin.size for pin in missing)
    # jgo would print its own warning of a wrong sum beside our error.
    logging.getLogger("jgo").addHandler(logging.NullHandler())
    staging = folder / "partial"
    staging.mkdir(exist_ok=True)
    pool = ThreadPoolExecutor(THREADS)
    try:
        fetches = {pool.submit(_fetch_one, pin, staging, mirror): pin for pin in missing}
        for fetch in as_completed(fetches):
            fetch.result().replace(folder / fetches[fetch].filename)
            done += fetches[fetch].size
            context.progress(done, total)
    finally:
        pool.shutdown(cancel_futures=True)
        shutil.rmtree(staging, ignore_errors=True)


def _fetch_one(pin: Pin, staging: Path, mirror: str | None, retries: int = 1) -> Path:
    # A mirror's address may hold a password, and the libraries' errors quote it:
    # so the messages name the variable, and the causes are dropped.
    source = f"the mirror in {MIRROR_VARIABLE}" if mirror else "Maven Central"
    remedy = f"set {MIRROR_VARIABLE} to {'another' if mirror else 'a'} mirror"
    try:
        path = _download(pin, Path(tempfile.mkdtemp(dir=staging)), mirror)
    except (OSError, RuntimeError) as error:
        # requests raises OSError too, but only the disk's errors carry a number.
        if isinstance(error, OSError) and error.errno:
            raise
        if retries:
            return _fetch_one(pin, staging, mirror, retries - 1)
        if isinstance(error, RuntimeError):
            problem = f"{pin.coordinate} was not served by {source}. Try again"
        else:
            problem = (
                f"Cannot reach {source} to fetch Neo4j ({type(error).__name__}). Check the network"
            )
        raise DatabaseError(f"{problem}, or {remedy}.") from None
    if hashlib.sha256(path.read_bytes()).hexdigest() != pin.sha256:
        raise DatabaseError(
            f"{pin.coordinate} from {source} has the wrong SHA-256 sum and was discarded. "
            f"Try again, or {remedy}."
        )
    return path


def _download(pin: Pin, empty_folder: Path, mirror: str | None) -> Path:
    # jgo takes 0.3 s to import, and only the first start needs it.
    from jgo.maven import MavenContext

    maven = MavenContext(
        repo_cache=empty_folder,
        remote_repos={"mirror": mirror} if mirror else None,
        timeout=TIMEOUT_SECONDS,
    )
    group, artifact, version, *classifier = pin.coordinate.split(":")
    return maven.project(group, artifact).at_version(version).artifact(*classifier).resolve()
