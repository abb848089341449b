// What the index returns for each of some vectors.
CYPHER 5
UNWIND $vectors AS vector
RETURN COLLECT {
  CALL db.index.vector.queryNodes($index, $candidates, vector) YIELD node
  RETURN elementId(node) LIMIT $top
}
