// The index's nearest to the vector a. It is asked for many more than are wanted, since it then
// searches more widely, but only the best need scoring again in double precision.
CALL db.index.vector.queryNodes({{index}}, {{count}}, a) YIELD node AS other, score
WHERE {{condition}} AND NOT elementId(other) IN known
WITH other ORDER BY score DESC LIMIT 2 * $top + 1
RETURN other
