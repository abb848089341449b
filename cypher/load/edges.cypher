UNWIND range(0, size($sources) - 1) AS position
MATCH (source) WHERE elementId(source) = $sources[position]
MATCH (target) WHERE elementId(target) = $targets[position]
CREATE (source)-[edge:{{type}}]->(target)
SET edge.{{weight}} = $weights[position]
