// Skipped slots are counted apart, so that a paused job does not lose its real history to them.
{{lock}}
UNWIND [true, false] AS skipped
CALL (skipped) {
  MATCH (run:_GraphEmbedRun {job: $job})
  WHERE NOT run.status IN ['queued', 'running'] AND (run.status = 'skipped') = skipped
  WITH run ORDER BY run.queuedAt DESC SKIP $keep
  DELETE run
}
