"""What all methods share, whether they embed or cluster."""

import json
import logging
from typing import Any

from pydantic import BaseModel, ConfigDict

from graphembed_service.core.context import Context

_log = logging.getLogger("graphembed_service")


class Parameters(BaseModel):
    """Its fields are the parameters, in Python, in a job and on the command line."""

    model_config = ConfigDict(
        extra="forbid", validate_assignment=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @classmethod
    def describe_parameters(cls) -> list[dict[str, Any]]:
        defaults = cls().model_dump(mode="json")
        return [
            {
                "name": name,
                "default": json.dumps(defaults[name]),
                "meaning": " ".join((field.description or "").split()),
            }
            for name, field in cls.model_fields.items()
        ]


def log_notes(context: Context) -> None:
    """A Python caller gets a fit's notes as warnings in the log."""
    for note in context.notes:
        _log.warning(note)
