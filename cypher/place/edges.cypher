// The edges at some nodes, as lists.
{{language}}
CALL () {
{{query}}
}
WITH * WHERE source IS NOT NULL AND target IS NOT NULL
  AND (elementId(source) IN $_ids OR elementId(target) IN $_ids)
WITH * LIMIT $_most
RETURN collect(elementId(source)), collect(elementId(target)), {{weight_lists}}
