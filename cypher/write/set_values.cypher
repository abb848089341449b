UNWIND range(0, size($ids) - 1) AS position
MATCH (n) WHERE elementId(n) = $ids[position]
SET n.{{property}} = $values[position]
