// The $top largest clusters.
MATCH (n:{{labels}}) WHERE n.{{property}} IS :: INTEGER NOT NULL
RETURN n.{{property}} AS cluster, count(*) AS size
ORDER BY size DESC, cluster
LIMIT $top
