// Quantisation is off because it loses between a quarter and a half of the true neighbours.
CYPHER 5
CREATE VECTOR INDEX {{index}} IF NOT EXISTS
FOR (n:{{label}}) ON n.{{property}}
OPTIONS {indexConfig: $settings}
