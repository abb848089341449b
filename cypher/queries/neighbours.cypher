// The nodes that one of the job's patterns joins to the node at one of its ends.
MATCH ({{end}}) WHERE elementId({{end}}) = $id
WITH {{end}}
MATCH {{pattern}}
RETURN collect(DISTINCT elementId({{other_end}}))
