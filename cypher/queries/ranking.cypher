// The $top nodes that score highest with the node whose key is $key, but for those in $exclude.
CYPHER 5
MATCH (n:{{label}}) WHERE {{key}} = $key AND n.{{property}} IS NOT NULL
WITH n, n.{{property}} AS a
CALL (a) {
{{candidates}}
}
WITH n, a, other, other.{{property}} AS b
WHERE other <> n AND NOT elementId(other) IN $exclude
// A value that is not one of the job's vectors gets no score.
WITH other, CASE WHEN b IS :: LIST<FLOAT NOT NULL> AND size(b) = size(a) THEN {{score}} END AS score
WHERE NOT isNaN(score)
RETURN {{other_key}} AS key, score
ORDER BY score DESC, key
LIMIT $top
