// Those of some nodes that belong to the job under a label.
UNWIND $_ids AS _id
MATCH (n) WHERE elementId(n) = _id
WITH n WHERE n:{{label}} AND {{condition}} AND {{has_key}}
RETURN collect([elementId(n), {{key}}, COUNT { (n)--() }, [{{marks}}]])
