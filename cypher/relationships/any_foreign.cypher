RETURN EXISTS { MATCH ()-[link:{{type}}]->() WHERE link.graphembedJob IS NULL }
