MATCH (n:{{label}}) WHERE {{has_key}}
RETURN {{key}} LIMIT 1
