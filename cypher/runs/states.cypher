// What the service polls: each job's state, whether its lease has lapsed, and the next due run.
WITH COLLECT {
  MATCH (run:_GraphEmbedRun {status: 'queued'})
  WHERE run.id IS :: STRING NOT NULL AND coalesce(run.notBefore <= datetime(), true)
  RETURN run ORDER BY run.queuedAt
} AS due
MATCH (job:_GraphEmbedJob) WHERE job.name IN $jobs
WITH job, due, [place IN range(0, size(due) - 1) WHERE due[place].job = job.name][0] AS place
RETURN properties(job), coalesce(job.expires < datetime(), false), due[place].id
ORDER BY place
