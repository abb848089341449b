// The nodes that the job's own query joins to n.
CALL () {
{{query}}
}
WITH source, target WHERE source = n OR ({{either_way}} AND target = n)
RETURN DISTINCT elementId(CASE source WHEN n THEN target ELSE source END) AS neighbour
