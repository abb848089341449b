// Forget the vectors of every run but this one.
MATCH (page:_GraphEmbedLedger {job: $job, property: $property})
WHERE page.run <> $run
DELETE page
