MERGE (record:_GraphEmbedJob {job: $job, property: $property})
SET record += $values
