// Every node of the label that meets a condition: exact, and quick enough for a few thousand.
MATCH (other:{{label}}) WHERE {{condition}}
RETURN other
