// The index's nearest to the vector a. Ask it for many more than are wanted.
CALL db.index.vector.queryNodes({{index}}, {{count}}, a) YIELD node AS other
WHERE {{condition}}
RETURN other
