"""Scores for given vectors."""
