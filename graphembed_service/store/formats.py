"""The version of the records that graphembed keeps in Neo4j; docs/storage.md describes them."""

from collections.abc import Mapping
from typing import Any

from graphembed_service.core.errors import DatabaseError

FORMAT = 1


def check_format(record: Mapping[str, Any], job: str) -> None:
    if record.get("format", FORMAT) > FORMAT:
        raise DatabaseError(f"A newer graphembed wrote the job {job!r}. Upgrade this one.")
