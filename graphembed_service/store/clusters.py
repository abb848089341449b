"""Queries on a job's stored cluster ids."""

from typing import Any

from graphembed_service.store.database import Database
from graphembed_service.store.ledger import Target
from graphembed_service.store.library import cluster_recipes


def ask_clusters(
    database: Database, target: Target, name: str, label: str | None, **parameters: Any
) -> list[Any]:
    """Run one of the library's statements on clusters."""
    (recipe,) = (
        recipe
        for recipe in cluster_recipes(target)
        if recipe.name == name and recipe.labels == ([label] if label else [])
    )
    return database.read(recipe.cypher, **parameters)
