// Whether some relationships have the property, and all that do hold a number that can be a weight.
MATCH ()-[r:{{type}}]->() WITH r.{{property}} AS value WHERE value IS NOT NULL
RETURN coalesce(min(CASE
  WHEN NOT value IS :: INTEGER | FLOAT THEN false
  ELSE value = 0 OR 1e-30 <= value <= 1e30
END), false)
