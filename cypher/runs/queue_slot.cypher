// Every replica reports each slot, and only the first gets past the WHERE.
{{lock}}
WHERE job.slot IS NULL OR job.slot < $slot
SET job.slot = $slot
WITH job, CASE
  WHEN job.paused THEN 'The job was paused.'
  WHEN job.expires > datetime() THEN 'The run before was still going.'
  WHEN EXISTS {
    MATCH (waiting:_GraphEmbedRun {job: $job, status: 'queued'}) WHERE waiting.notBefore IS NULL
  } THEN 'Another run was already waiting.'
END AS obstacle
CREATE (run:_GraphEmbedRun {
  id: randomUUID(), job: $job, format: $format, trigger: 'schedule', slot: $slot,
  queuedAt: datetime(), status: CASE WHEN obstacle IS NULL THEN 'queued' ELSE 'skipped' END,
  error: obstacle
})
RETURN obstacle
