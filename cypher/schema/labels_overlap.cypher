// Whether any node has both labels.
RETURN EXISTS { (:{{label}}:{{other}}) }
