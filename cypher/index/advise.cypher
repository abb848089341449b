CREATE INDEX FOR (n:{{label}}) ON ({{properties}})
