// The cluster of the node whose key is $key.
MATCH (n:{{label}}) WHERE {{key}} = $key
RETURN n.{{property}} AS cluster
