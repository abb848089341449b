// Part of each transaction that places nodes. It passes while no run goes, and while neither a
// run nor another replica has written since this one last looked.
{{lock}}
MATCH (record:_GraphEmbedOutput {job: $job, property: $property})
WHERE job.holder IS NULL AND record.run = $run AND coalesce(record.placements, '') IN $versions
SET record += $values
RETURN 1
