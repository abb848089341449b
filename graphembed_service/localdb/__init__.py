"""A local Neo4j process, for trying and testing."""
