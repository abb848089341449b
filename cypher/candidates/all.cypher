// Every node of the label: exact, and quick enough for a few thousand.
MATCH (other:{{label}})
RETURN other
