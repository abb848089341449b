UNWIND $ids AS id
MATCH ()-[link]->() WHERE elementId(link) = id
WITH link WHERE link.graphembedJob = $job
DELETE link
RETURN count(*)
