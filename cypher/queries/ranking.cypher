CYPHER 5
{{nearest}}
RETURN {{other_key}} AS key, score
