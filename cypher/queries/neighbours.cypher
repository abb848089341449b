// The nodes that one of the job's patterns joins to n, which stands at one of its ends.
WITH n AS {{end}}
MATCH {{pattern}}
RETURN DISTINCT elementId({{other_end}}) AS neighbour
