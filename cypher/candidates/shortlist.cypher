// The nodes that many rank high although the index finds them far away.
MATCH (record:_GraphEmbedOutput) WHERE {{index}} IN record.indexes
UNWIND range(0, record.shortlistPages - 1) AS page
UNWIND record['shortlist' + page] AS id
MATCH (other) WHERE elementId(other) = id
WITH other WHERE other:{{label}} AND {{condition}}
RETURN other
