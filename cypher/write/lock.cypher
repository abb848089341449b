// Lock nodes and report what they hold, which then cannot change before the commit.
// Removing a label that a node lacks changes nothing, but takes its lock.
// Ids are reused after a delete, so the condition checks that each is still the same node.
UNWIND range(0, size($ids) - 1) AS position
MATCH (n) WHERE elementId(n) = $ids[position]
REMOVE n:_GraphEmbedJob
WITH position, n
WHERE {{condition}}
RETURN collect(position), collect({{mark}})
