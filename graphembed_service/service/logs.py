"""One JSON object a line, on standard error."""

import json
import logging
from datetime import UTC, datetime
from typing import Any

_log = logging.getLogger("graphembed_service.service")


def log(event: str, level: int = logging.INFO, /, **fields: Any) -> None:
    _log.log(level, event, extra={"fields": fields})


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **getattr(record, "fields", {"logger": record.name}),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    _log.setLevel(logging.INFO)
    # The driver warns of each retry; the service reports an outage once.
    logging.getLogger("neo4j.pool").setLevel(logging.CRITICAL)
    logging.getLogger("neo4j.io").setLevel(logging.CRITICAL)
    logging.getLogger("neo4j.session").setLevel(logging.CRITICAL)
