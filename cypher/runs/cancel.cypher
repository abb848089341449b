{{lock}}
SET job.cancelled = CASE WHEN job.holder IS NOT NULL THEN true END
WITH job
OPTIONAL MATCH (run:_GraphEmbedRun {job: $job, status: 'queued'})
SET run.status = 'cancelled', run.finishedAt = datetime()
RETURN job.holder IS NOT NULL AS running, count(run)
