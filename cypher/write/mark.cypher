// An expression: a number that changes with any coordinate of a stored vector, or a word for
// what is no vector. store/ledger.py computes the same number, bit for bit.
CASE
  WHEN n.{{property}} IS NULL THEN 'none'
  WHEN n.{{property}} IS :: LIST<FLOAT NOT NULL>
    THEN reduce(mark = 0.0, x IN n.{{property}} | mark * 1.000731 + x)
  ELSE 'other'
END
