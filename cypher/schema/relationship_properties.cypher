// The property names on a sample of a type's relationships, for suggesting a near match.
MATCH ()-[r:{{type}}]->()
WITH r LIMIT 1000
UNWIND keys(r) AS name
RETURN collect(DISTINCT name)
