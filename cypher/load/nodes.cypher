UNWIND $keys AS key
MERGE (n:{{label}} {{{key}}: key})
RETURN collect(elementId(n))
