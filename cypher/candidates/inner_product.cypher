// A large inner product needs a small angle or a long vector. The index finds the first kind,
// and the job's record lists the second.
CALL db.index.vector.queryNodes($index, $candidates, {{probe}}) YIELD node AS other
RETURN other
UNION
UNWIND $longest AS id
MATCH (other) WHERE elementId(other) = id
WITH other WHERE other:{{label}}
RETURN other
