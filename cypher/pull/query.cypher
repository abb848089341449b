// The user's rows, as a few long lists; no row if there are more than $_most.
// The server holds nodes, which are small, and spells out their ids one slice at a time.
{{language}}
CALL () {
{{query}}
}
WITH * WHERE source IS NOT NULL AND target IS NOT NULL
WITH * LIMIT $_most + 1
WITH collect(source) AS sources, collect(target) AS targets, {{weight_lists}} AS weights
WHERE size(sources) <= $_most
UNWIND range(0, size(sources), $_slice) AS start
RETURN
  [node IN sources[start..start + $_slice] | elementId(node)],
  [node IN targets[start..start + $_slice] | elementId(node)],
  [list IN weights | list[start..start + $_slice]]
