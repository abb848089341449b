// Each match of a pattern that has one of some nodes at an end, once.
UNWIND $_ids AS _id
MATCH (source) WHERE elementId(source) = _id
WITH source
MATCH {{pattern}}
RETURN {{columns}}
UNION ALL
UNWIND $_ids AS _id
MATCH (target) WHERE elementId(target) = _id
WITH target
MATCH {{pattern}} WHERE NOT elementId(source) IN $_ids
RETURN {{columns}}
