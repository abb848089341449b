// Some relationships of a type, by the labels at their ends.
MATCH (a)-[:{{type}}]->(b)
WITH a, b LIMIT $most
RETURN labels(a), labels(b), collect(elementId(a)), collect(elementId(b))
