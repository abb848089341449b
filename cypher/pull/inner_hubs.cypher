// The nodes in the middle of a path that max_degree keeps it from passing through.
MATCH (hub{{label}})
WHERE {{degree}} > $_max_degree
RETURN count(hub)
