// One page of nodes, as two lists. Paging by position needs no index and loses no kind of key.
// collect drops nulls, so an empty list stands for one.
MATCH (n:{{label}})
WHERE {{condition}}
WITH n SKIP $_skip LIMIT $_most
RETURN collect(elementId(n)), collect(coalesce({{value}}, []))
