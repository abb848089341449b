MATCH (record:_GraphEmbedJob {job: $job, property: $property})
RETURN record.run
