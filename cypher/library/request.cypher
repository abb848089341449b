// Ask the service for a run, which it starts within two seconds if a worker is free.
// While a request waits, asking again returns the same one.
OPTIONAL MATCH (job:_GraphEmbedJob {name: {{job}}})
REMOVE job:_GraphEmbedRun
WITH job
CALL (job) {
  WITH job WHERE job IS NOT NULL
  MERGE (run:_GraphEmbedRun {job: job.name, trigger: 'request', status: 'queued'})
  ON CREATE SET run.id = randomUUID(), run.format = 1, run.queuedAt = datetime()
  RETURN collect(run.id)[0] AS run
}
RETURN run, CASE
  WHEN job IS NULL THEN 'refused: no service has loaded a job of this name'
  WHEN job.paused THEN 'queued until the job is resumed'
  ELSE 'queued'
END AS status
