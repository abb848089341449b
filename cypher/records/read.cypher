// What each job that writes this property owns.
MATCH (record:_GraphEmbedOutput {property: $property})
RETURN properties(record)
