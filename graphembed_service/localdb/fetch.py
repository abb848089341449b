"""Fetch pinned jars from a Maven repository into the user's cache."""

import hashlib
import os
import shutil
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from platformdirs import user_cache_path

from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError, DatabaseError
from graphembed_service.localdb.locks import exclusive
from graphembed_service.localdb.pins import MIRROR_VARIABLE, Pin, read_pins

CACHE_VARIABLE = "GRAPHEMBED_CACHE"
THREADS = 8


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
    from graphembed_service.localdb.download import Downloader

    # The largest go first, so that no thread is left alone with one at the end.
    missing = sorted((pin for pin in pins if not pin.is_in(folder)), key=lambda pin: -pin.size)
    total = sum(pin.size for pin in pins)
    done = total - sum(pin.size for pin in missing)
    staging = folder / "partial"
    # A fetch that was killed may have left half a jar there.
    shutil.rmtree(staging, ignore_errors=True)
    downloader = Downloader(staging, mirror)
    pool = ThreadPoolExecutor(THREADS)
    try:
        fetches = {pool.submit(downloader.download, pin): pin for pin in missing}
        for fetch in as_completed(fetches):
            fetch.result().replace(folder / fetches[fetch].filename)
            done += fetches[fetch].size
            context.progress(done, total)
    finally:
        pool.shutdown(cancel_futures=True)
        downloader.close()
        shutil.rmtree(staging, ignore_errors=True)
