// Each property that a job writes or once wrote.
MATCH (record:_GraphEmbedOutput {job: $job})
RETURN properties(record)
