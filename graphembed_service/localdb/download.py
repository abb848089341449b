"""Download one jar by its coordinates. jgo takes 0.3 s to import, so import this module late."""

import hashlib
from pathlib import Path
from typing import Any

import requests
from jgo.maven import MavenContext, PythonResolver
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from graphembed_service.core.errors import DatabaseError
from graphembed_service.localdb.pins import MIRROR_VARIABLE, Pin

TIMEOUT_SECONDS = 20
RETRY = Retry(
    total=2, backoff_factor=0.25, status_forcelist=(429, 500, 502, 503, 504), raise_on_status=False
)


class _PooledResolver(PythonResolver):  # type: ignore[misc]
    """Keeps its connections open. jgo's own opens two a jar, which takes most of its time."""

    def __init__(self, session: requests.Session) -> None:
        super().__init__()
        self.session = session

    def download(self, artifact: Any) -> Path:
        (repository,) = artifact.context.remote_repos.values()
        url = f"{repository}/{artifact.component.path_prefix.as_posix()}/{artifact.filename}"
        response = self.session.get(url, timeout=TIMEOUT_SECONDS)
        response.raise_for_status()
        path = artifact.cached_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(response.content)
        return path


class Downloader:
    """Downloads into `staging`, which must be empty. Threads may share one."""

    def __init__(self, staging: Path, mirror: str | None) -> None:
        self._mirror = mirror
        self._session = requests.Session()
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(max_retries=RETRY))
        self._maven = MavenContext(
            resolver=_PooledResolver(self._session),
            repo_cache=staging,
            remote_repos={"mirror": mirror} if mirror else None,
        )

    def download(self, pin: Pin) -> Path:
        """Return the downloaded jar, whose sum is right."""
        # A mirror's address may hold a password, and requests quotes it in errors:
        # so the messages name the variable, and the causes are dropped.
        source = f"the mirror in {MIRROR_VARIABLE}" if self._mirror else "Maven Central"
        remedy = f"set {MIRROR_VARIABLE} to {'another' if self._mirror else 'a'} mirror"
        group, name, version, *classifier = pin.coordinate.split(":")
        artifact = self._maven.project(group, name).at_version(version).artifact(*classifier)
        try:
            path = artifact.resolve()
        except requests.HTTPError as error:
            status = getattr(error.response, "status_code", "error")
            raise DatabaseError(
                f"{pin.coordinate} was not served by {source} (HTTP {status}). "
                f"Try again, or {remedy}."
            ) from None
        except requests.RequestException as error:
            raise DatabaseError(
                f"Cannot reach {source} to fetch Neo4j ({type(error).__name__}). "
                f"Check the network, or {remedy}."
            ) from None
        if hashlib.sha256(path.read_bytes()).hexdigest() != pin.sha256:
            raise DatabaseError(
                f"{pin.coordinate} from {source} has the wrong SHA-256 sum and was discarded. "
                f"Try again, or {remedy}."
            )
        return path

    def close(self) -> None:
        self._session.close()
