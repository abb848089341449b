// MERGE, so that a retried transaction adds no second copy.
MERGE (page:_GraphEmbedLedger {job: $job, property: $property, run: $run, number: $number})
SET page += $values
