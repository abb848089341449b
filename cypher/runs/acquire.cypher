// Take the job's lease and start a run: a queued one, or with a $trigger a new one.
// The holder passes too, because a transaction that committed may still be retried. Its claim
// tells it from another replica that has found the same queued run.
{{lock}}
WHERE job.holder IS NULL OR (job.holder = $run AND job.claim = $claim)
CALL (job) {
  WITH job WHERE $trigger IS NOT NULL AND job.holder IS NULL
  CREATE (:_GraphEmbedRun {id: $run, job: $job, trigger: $trigger, status: 'queued', queuedAt: datetime()})
}
MATCH (run:_GraphEmbedRun {id: $run, job: $job})
WHERE run.status = 'queued' OR job.holder = $run
SET job.holder = $run, job.claim = $claim, job.host = $host, job.cancelled = false,
  job.expires = datetime() + duration({seconds: $seconds}),
  run.status = 'running', run.startedAt = datetime(), run.host = $host, run.format = $format
WITH run
CALL () {
  MATCH (needless:_GraphEmbedRun {job: $job, status: 'queued', trigger: 'retry'})
  DELETE needless
}
RETURN run.id
