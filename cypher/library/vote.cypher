// Guess a node's property $vote from the $top most similar nodes that have it.
CYPHER 5
{{nearest}}
RETURN other[$vote] AS value, count(*) AS votes, max(score) AS best
ORDER BY votes DESC, best DESC
