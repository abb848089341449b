// Ids are reused after a delete, so the conditions check that each end is still the same node.
UNWIND $edges AS edge
MATCH (source) WHERE elementId(source) = edge[0][0]
MATCH (target) WHERE elementId(target) = edge[1][0]
WITH edge, source, target WHERE {{same_source}} AND {{same_target}}
MERGE (source)-[link:{{type}} {graphembedJob: $job}]->(target)
SET link.weight = edge[2], link.graphembedRun = $run
RETURN count(link)
