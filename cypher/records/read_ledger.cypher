MATCH (page:_GraphEmbedLedger {job: $job, property: $property})
RETURN page.ids, page.marks
