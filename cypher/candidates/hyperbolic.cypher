// A hyperbolic ball around a is a Euclidean ball whose centre lies nearer the origin. So the
// index is asked at a, and at points on the way from a to the origin.
WITH a, sqrt(reduce(sum = 0.0, x IN a | sum + x * x)) AS norm
WITH a, norm, log((1 + norm) / (1 - norm)) AS radius
UNWIND [radius] + [step IN range(0, 6) WHERE 2.0 * step + 1 < radius | 2.0 * step + 1] AS depth
WITH [x IN a | x / norm * (exp(depth) - 1) / (exp(depth) + 1)] AS probe
CALL db.index.vector.queryNodes($index, $candidates, probe) YIELD node AS other
RETURN DISTINCT other
