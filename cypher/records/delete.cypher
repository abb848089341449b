MATCH (record:_GraphEmbedJob {job: $job, property: $property})
DELETE record
