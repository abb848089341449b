// A decoder's value for the nodes whose keys are $key and $other_key.
MATCH (n:{{label}}) WHERE {{key}} = $key
MATCH (other:{{other_label}}) WHERE {{other_key}} = $other_key
WITH n.{{property}} AS a, other.{{property}} AS b
WHERE size(a) = size(b)
RETURN {{score}} AS score
