// A hyperbolic ball around a is a Euclidean ball whose centre lies nearer the origin. So the
// index is asked at a, and at these hyperbolic depths on the way from the origin to a. It loses
// the few points that lie far inside, and the job's record lists those.
WITH a, known, sqrt(reduce(sum = 0.0, x IN a | sum + x * x)) AS norm
WITH a, known, norm, log((1 + norm) / (1 - norm)) AS radius
UNWIND [radius] + [each IN [1, 3, 5, 7, 9] WHERE each < radius] AS depth
WITH known, [x IN a | x / norm * (exp(depth) - 1) / (exp(depth) + 1)] AS probe
CALL db.index.vector.queryNodes({{index}}, {{count}}, probe) YIELD node AS other
WHERE {{condition}}
RETURN other
UNION
{{shortlist}}
