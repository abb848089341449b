CREATE CONSTRAINT _graphembed_run IF NOT EXISTS FOR (run:_GraphEmbedRun) REQUIRE run.id IS UNIQUE
