// The index's nearest to the vector a. Ask it for many more than are wanted.
CALL db.index.vector.queryNodes($index, $candidates, a) YIELD node AS other
RETURN other
