// A record a node: slow, but one scan, for when writes shift the pages.
MATCH (n:{{label}})
WHERE {{condition}}
RETURN elementId(n), coalesce({{value}}, [])
