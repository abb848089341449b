// The nodes that the job's own query joins to a node.
{{language}}
CALL () {
{{query}}
}
WITH elementId(source) AS source, elementId(target) AS target
WHERE source = $_id OR ($_either_way AND target = $_id)
RETURN collect(DISTINCT CASE source WHEN $_id THEN target ELSE source END)
