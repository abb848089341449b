// Part of each write transaction. The lease has to outlast the transaction's timeout, so that a
// client that is paused after this check cannot commit under the next holder.
MATCH (job:_GraphEmbedJob {name: $job})
WHERE job.holder = $run AND job.expires > datetime.realtime() + duration({seconds: $seconds})
RETURN job.cancelled
