// The nodes that one of the job's patterns joins to a node at one of its ends.
WITH {{node}} AS {{end}}
MATCH {{pattern}}
RETURN {{other_end}} AS other
