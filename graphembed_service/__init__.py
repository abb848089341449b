"""Keeps node embeddings in Neo4j fresh."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphembed_service.core.errors import GraphEmbedError as GraphEmbedError
    from graphembed_service.methods.fastrp import FastRP as FastRP
    from graphembed_service.methods.laplacian_eigenmaps import (
        LaplacianEigenmaps as LaplacianEigenmaps,
    )
    from graphembed_service.methods.netmf import NetMF as NetMF

# Imported on first use, so that the command starts without numpy and numba.
_HOMES = {
    "FastRP": "methods.fastrp",
    "GraphEmbedError": "core.errors",
    "LaplacianEigenmaps": "methods.laplacian_eigenmaps",
    "NetMF": "methods.netmf",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
