MATCH (n:{{label}})
WHERE {{condition}}
RETURN count(n)
