// The edges from some nodes, as lists; no row if there are more than $_most.
UNWIND range(0, size($_ids) - 1) AS position
MATCH (source) WHERE elementId(source) = $_ids[position]
WITH position, source
MATCH {{pattern}}
WITH * LIMIT $_most + 1
WITH collect(position) AS sources, collect(elementId(target)) AS targets, {{weight_lists}} AS weights
WHERE size(sources) <= $_most
RETURN sources, targets, weights
