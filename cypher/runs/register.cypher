MERGE (job:_GraphEmbedJob {name: $job})
ON CREATE SET job.format = $format, job.paused = false, job.createdAt = datetime()
