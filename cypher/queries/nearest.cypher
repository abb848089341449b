// Leaves `other` and `score` for the $top nodes that score highest with the node whose key is
// $key, among the candidates that are not `known` to it.
MATCH (n:{{label}}) WHERE {{key}} = $key AND n.{{property}} IS NOT NULL
WITH n, n.{{property}} AS a, {{known}} AS known
CALL (a, known) {
{{candidates}}
}
WITH n, a, other, other.{{property}} AS b
WHERE other <> n AND NOT elementId(other) IN known
// A value that is not one of the job's vectors gets no score.
WITH other, CASE WHEN b IS :: LIST<FLOAT NOT NULL> AND size(b) = size(a) THEN {{score}} END AS score
WHERE NOT isNaN(score)
WITH other, score ORDER BY score DESC, {{other_key}} LIMIT $top
