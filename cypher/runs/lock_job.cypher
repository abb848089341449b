// The start of each statement that changes a job or its runs, so that they happen one at a time.
// Removing a label that a node lacks changes nothing, but takes its lock.
MATCH (job:_GraphEmbedJob {name: $job})
REMOVE job:_GraphEmbedRun
WITH job
