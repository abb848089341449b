// Up to $top members of the cluster $cluster.
MATCH (n:{{label}}) WHERE n.{{property}} = $cluster
RETURN {{key}} AS key
ORDER BY key
LIMIT $top
