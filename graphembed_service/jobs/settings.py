"""Turns pydantic's findings into one line that names the setting and the remedy."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from graphembed_service.core.errors import ConfigurationError, suggest
from graphembed_service.methods.base import EmbeddingMethod
from graphembed_service.methods.clustering_base import ClusteringMethod
from graphembed_service.methods.registry import CLUSTERINGS, DEFAULT_METHOD, METHODS


def validate[Model: BaseModel](model: type[Model], values: Any, owner: str) -> Model:
    """Return the model, or raise ConfigurationError for the most telling fault."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # A misspelt key also makes the right one missing; the misspelling is the cause.
        fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    name = ".".join(str(part) for part in fault["loc"] if "[" not in str(part))
    if fault["type"] == "extra_forbidden":
        hint = suggest(name, model.model_fields) if len(fault["loc"]) == 1 else ""
        message = f"{owner} has no setting {name!r}. {hint}"
    elif fault["type"] == "missing":
        message = f"{owner} lacks the setting {name!r}."
    elif fault["type"] == "value_error":
        reason = str(fault["ctx"]["error"]).removesuffix(".")
        message = f"{owner}{f', {name}' if name else ''}: {reason}{'.' * (reason[-1] != '?')}"
    else:
        reason = fault["msg"].replace("Input", "it", 1).replace("valid dictionary", "table")
        message = f"{owner}{f', {name}' if name else ''}: {reason}, not {fault['input']!r}."
    raise ConfigurationError(message.strip())


def make_method(settings: str | Mapping[str, Any]) -> EmbeddingMethod | ClusteringMethod:
    """Build a method from its name, or from a table of `name` and parameters."""
    parameters = {"name": settings} if isinstance(settings, str) else dict(settings)
    name = str(parameters.pop("name", DEFAULT_METHOD))
    known: dict[str, type[EmbeddingMethod | ClusteringMethod]] = {**METHODS, **CLUSTERINGS}
    if (method := known.get(name.casefold().replace("_", "-"))) is None:
        raise ConfigurationError(f"There is no method {name!r}. {suggest(name, known)}")
    return validate(method, parameters, method.name)


def make_embedding_method(settings: Mapping[str, Any]) -> EmbeddingMethod:
    if not isinstance(method := make_method(settings), EmbeddingMethod):
        raise ConfigurationError(f"{method.name} gives clusters. Use `graphembed cluster`.")
    return method
