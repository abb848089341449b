// The key of a well linked node, for showing a first query.
MATCH (n:{{label}}) WHERE {{has_key}}
WITH n LIMIT 1000
RETURN {{key}} ORDER BY COUNT { (n)-[:{{types}}]-() } DESC LIMIT 1
