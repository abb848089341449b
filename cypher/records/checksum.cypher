// How many values there are, and a sum that their ends decide. It is far quicker than the marks.
// store/ledger.py computes the same.
MATCH (n:{{labels}})
WITH n.{{property}} AS value WHERE value IS NOT NULL
RETURN count(*), sum(toInteger(1e9 * CASE
  WHEN value IS :: LIST<FLOAT NOT NULL> THEN value[0] + value[-1]
  WHEN value IS :: INTEGER THEN value + 0.000731
END % 1000000007))
