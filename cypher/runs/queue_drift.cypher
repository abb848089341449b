// One run for each published state that the graph has drifted from, however many replicas see it.
{{lock}}
WHERE coalesce(job.driftAfter, '') <> $state
SET job.driftAfter = $state
WITH job WHERE NOT EXISTS { (:_GraphEmbedRun {job: $job, status: 'queued'}) }
CREATE (run:_GraphEmbedRun {
  id: randomUUID(), job: $job, format: $format, trigger: 'drift', status: 'queued', queuedAt: datetime()
})
RETURN run.id
