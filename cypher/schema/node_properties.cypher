// The property names on a sample of a label's nodes, for suggesting a near match.
MATCH (n:{{label}})
WITH n LIMIT 1000
UNWIND keys(n) AS name
RETURN collect(DISTINCT name)
