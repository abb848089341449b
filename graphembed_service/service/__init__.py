"""`graphembed serve`: schedules, requests from Cypher, workers and monitoring."""
