// Ask the service to place the node whose key is $key, without waiting for its poll to find it.
MATCH (n:{{label}}) WHERE {{key}} = $key
MATCH (job:_GraphEmbedJob {name: {{job}}})
SET job.wanted = (coalesce(job.wanted, []) + elementId(n))[-10000..]
RETURN n.{{property}} IS NOT NULL AS hasValue
