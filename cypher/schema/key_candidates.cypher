// For each property of some nodes that holds short text or integers: how many different values it
// has. The last column is the number of nodes.
MATCH (n:{{label}})
WITH n LIMIT $most
WITH collect(n) AS nodes
UNWIND nodes AS n
WITH n, size(nodes) AS total
UNWIND keys(n) AS name
WITH name, n[name] AS value, total
WHERE CASE WHEN value IS :: STRING THEN size(value) <= 300 ELSE value IS :: INTEGER END
RETURN name, count(DISTINCT value), total
