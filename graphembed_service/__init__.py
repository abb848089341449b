"""Keeps node embeddings in Neo4j fresh."""
