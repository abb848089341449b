// The softmax of the scores from node $key to every other node of a label, at node $other_key.
// Each score is taken from the chosen one's, so that nothing overflows but to a true 0.
MATCH (n:{{label}}) WHERE {{key}} = $key
MATCH (other:{{other_label}}) WHERE {{other_key}} = $other_key
WITH n, n.{{property}} AS a, other.{{property}} AS b
WHERE size(a) = size(b)
WITH n, a, {{score}} AS chosen
MATCH (other:{{other_label}}) WHERE other <> n
WITH a, chosen, other.{{property}} AS b
WITH chosen, CASE WHEN b IS :: LIST<FLOAT NOT NULL> AND size(b) = size(a) THEN {{score}} END AS score
WHERE NOT isNaN(score)
RETURN 1 / sum(exp(score - chosen)) AS score
