// End the holder's run, give up the lease, and queue a retry if one is due.
{{lock}}
WHERE job.holder = $run AND (NOT $only_if_expired OR job.expires < datetime())
MATCH (run:_GraphEmbedRun {id: $run})
WITH job, run, CASE WHEN job.cancelled AND $status <> 'succeeded' THEN 'cancelled' ELSE $status END AS status
SET run += $details, run += $seconds, run.status = status, run.finishedAt = datetime(),
  run.error = CASE status WHEN 'cancelled' THEN null ELSE $error END,
  job.holder = null, job.claim = null, job.host = null, job.expires = null, job.phase = null,
  job.cancelled = null, job.lastStatus = status, job.lastFinishedAt = datetime()
SET job.lastError = run.error
FOREACH (_ IN CASE status WHEN 'succeeded' THEN [1] ELSE [] END |
  SET job += $seconds, job.dataAsOf = coalesce(run.dataAsOf, run.startedAt), job.placed = null
)
WITH run, status, coalesce(run.attempt, 0) AS attempt
WITH status, attempt, CASE
  WHEN run.trigger = 'rollback' THEN null
  WHEN status = 'interrupted' AND attempt = 0 THEN 0
  WHEN status = 'interrupted' OR (status = 'failed' AND NOT run.trigger IN ['manual', 'accept']) THEN $delays[attempt]
END AS delay
FOREACH (_ IN CASE WHEN delay IS NULL THEN [] ELSE [1] END |
  CREATE (:_GraphEmbedRun {
    id: randomUUID(), job: $job, format: $format, trigger: 'retry', attempt: attempt + 1,
    status: 'queued', queuedAt: datetime(), notBefore: datetime() + duration({seconds: delay})
  })
)
RETURN status
