// An expression that the server answers from its counts, without a scan.
COLLECT { MATCH {{pattern}} RETURN count(*) }[0]
