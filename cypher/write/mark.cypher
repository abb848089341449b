// An expression: a number that changes with a cluster id or with any coordinate of a vector, or
// a word for other values. store/ledger.py computes the same number, bit for bit.
CASE
  WHEN n.{{property}} IS NULL THEN 'none'
  WHEN n.{{property}} IS :: LIST<FLOAT NOT NULL>
    THEN reduce(mark = 0.0, x IN n.{{property}} | mark * 1.000731 + x)
  WHEN n.{{property}} IS :: INTEGER THEN n.{{property}} + 0.000731
  ELSE 'other'
END
