// What each job that writes this property owns.
MATCH (record:_GraphEmbedJob {property: $property})
RETURN properties(record)
