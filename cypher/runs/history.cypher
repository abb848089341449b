MATCH (run:_GraphEmbedRun {job: $job})
RETURN properties(run)
ORDER BY run.queuedAt DESC
LIMIT $most
