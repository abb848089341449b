{{lock}}
WHERE job.holder = $run
CALL () {
  MATCH (run:_GraphEmbedRun {job: $job})
  DELETE run
}
DELETE job
