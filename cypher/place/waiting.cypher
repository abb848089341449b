// The nodes that lack a value and may get one. It scans the label.
MATCH (n:{{label}})
WHERE n.{{property}} IS NULL AND {{condition}} AND {{is_ready}}
WITH n LIMIT $_most
RETURN collect(elementId(n))
