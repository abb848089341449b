// How old the graph is that the stored values describe.
MATCH (job:_GraphEmbedJob {name: {{job}}})
RETURN job.dataAsOf AS dataAsOf, duration.inSeconds(job.dataAsOf, datetime()).seconds AS ageSeconds,
  job.lastStatus AS lastStatus, job.holder IS NOT NULL AS running, job.paused AS paused
