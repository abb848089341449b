CREATE CONSTRAINT _graphembed_job IF NOT EXISTS FOR (job:_GraphEmbedJob) REQUIRE job.name IS UNIQUE
