// All that the service needs to know whether there is anything to place.
MATCH (job:_GraphEmbedJob {name: $job}), (record:_GraphEmbedOutput {job: $job, property: $property})
RETURN job {.holder, .paused, .wanted, .placed, .unplaced, .driftAfter},
  record {.run, .completeRun, .space, .dimensions, .count, .census, .placements, .nextPiece, .frontier, .format},
  [{{counts}}]
