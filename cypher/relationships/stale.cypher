MATCH ()-[link:{{type}} {graphembedJob: $job}]->() WHERE link.graphembedRun <> $run
RETURN elementId(link)
