MATCH (record:_GraphEmbedOutput {job: $job, property: $property})
DELETE record
