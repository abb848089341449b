// A record an edge, for one node with too many to hold at once.
MATCH (source) WHERE elementId(source) = $_id
WITH source
MATCH {{pattern}}
RETURN 0, elementId(target), [{{weights}}]
