// A large inner product needs a small angle or a long vector. The index finds the first kind,
// and the job's record lists the second.
CALL db.index.vector.queryNodes({{index}}, {{count}}, {{probe}}) YIELD node AS other
WHERE {{condition}}
RETURN other
UNION
{{shortlist}}
