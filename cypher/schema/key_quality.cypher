// How many different keys the nodes of a label have.
MATCH (n:{{label}}) WHERE {{has_key}}
RETURN count(DISTINCT {{key}})
