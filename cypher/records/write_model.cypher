MERGE (model:_GraphEmbedModel {job: $job, property: $property})
SET model.run = $run, model.arrays = $arrays
