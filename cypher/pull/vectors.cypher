// Those of some nodes' values that are vectors of a given length.
UNWIND range(0, size($ids) - 1) AS position
MATCH (n) WHERE elementId(n) = $ids[position]
WITH position, n.{{property}} AS value
WHERE CASE WHEN value IS :: LIST<FLOAT NOT NULL> THEN size(value) = $length END
RETURN collect(position), collect(value)
