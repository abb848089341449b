// Some nodes' values of a property; an empty list stands for a null.
UNWIND range(0, size($ids) - 1) AS position
MATCH (n) WHERE elementId(n) = $ids[position]
RETURN collect(position), collect(coalesce(n.{{property}}, []))
