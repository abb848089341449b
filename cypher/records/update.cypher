MERGE (record:_GraphEmbedOutput {job: $job, property: $property})
SET record += $values
