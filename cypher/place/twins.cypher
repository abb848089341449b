// For each node, a few that have a value and the same neighbours. They are sought among some of
// those around its least busy neighbour.
UNWIND $_ids AS _id
MATCH (n) WHERE elementId(n) = _id
WITH n, COLLECT { CALL (n) { {{around_n}} } RETURN DISTINCT other LIMIT 50 } AS mine
CALL (n, mine) {
  UNWIND mine AS pivot
  WITH n, mine, pivot ORDER BY COUNT { (pivot)--() } LIMIT 1
  CALL (pivot) { {{around_pivot}} }
  WITH n, mine, other AS twin LIMIT 100
  WITH n, mine, twin WHERE twin <> n AND twin.{{property}} IS NOT NULL
  WITH mine, twin, COLLECT { CALL (twin) { {{around_twin}} } RETURN DISTINCT other LIMIT 50 } AS theirs
  WHERE size(theirs) < 50 AND size(theirs) = size(mine) AND all(other IN theirs WHERE other IN mine)
  RETURN twin LIMIT 3
}
RETURN collect(DISTINCT elementId(twin))
