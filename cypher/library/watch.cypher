// The job's latest runs, newest first.
MATCH (job:_GraphEmbedJob {name: {{job}}}), (run:_GraphEmbedRun {job: {{job}}})
WITH job, run ORDER BY run.queuedAt DESC LIMIT 10
RETURN run.id AS run, run.trigger AS trigger, run.status AS status,
  CASE job.holder WHEN run.id THEN job.phase END AS phase,
  run.startedAt AS startedAt, run.finishedAt AS finishedAt, run.written AS written, run.error AS error
