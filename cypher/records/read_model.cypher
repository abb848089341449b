MATCH (model:_GraphEmbedModel {job: $job, property: $property, run: $run})
RETURN model.arrays
