MATCH (record:_GraphEmbedOutput|_GraphEmbedModel {job: $job, property: $property})
DELETE record
