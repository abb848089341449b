// The nodes of a label that have one of some keys, and whether each has a vector or a cluster id.
UNWIND $keys AS key
MATCH (n:{{label}}) WHERE {{key}} = key
RETURN DISTINCT elementId(n), {{key}},
  n.{{property}} IS :: LIST<FLOAT NOT NULL> NOT NULL | INTEGER NOT NULL
