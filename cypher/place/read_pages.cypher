MATCH (page:_GraphEmbedLedger {job: $job, property: $property, run: $run})
WHERE page.number < 0
RETURN page.ids, page.marks, page.pieces, page.prints
ORDER BY page.number DESC
