// The labels and relationship types in use.
CALL db.labels() YIELD label
WITH collect(label) AS labels
RETURN labels, COLLECT { CALL db.relationshipTypes() YIELD relationshipType RETURN relationshipType } AS types
