RETURN EXISTS { (:_GraphEmbedJob) }
