// A record a row, for a result too large to hold at once.
{{language}}
CALL () {
{{query}}
}
WITH * WHERE source IS NOT NULL AND target IS NOT NULL
RETURN elementId(source), elementId(target), [{{weights}}]
