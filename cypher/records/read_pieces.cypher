// The pages of full runs, and if asked those of the nodes placed since.
MATCH (page:_GraphEmbedLedger {job: $job, property: $property})
WHERE page.pieces IS NOT NULL AND (page.number >= 0 OR $placed)
RETURN page.run, page.marks, page.pieces
ORDER BY page.run, page.number
