// The same among the newest nodes, which an index on the timestamp gives without a scan.
MATCH (n:{{label}}) WHERE n.{{timestamp}} IS NOT NULL
WITH n ORDER BY n.{{timestamp}} DESC LIMIT $_most
WITH n WHERE n.{{property}} IS NULL AND {{condition}} AND {{is_ready}}
RETURN collect(elementId(n))
