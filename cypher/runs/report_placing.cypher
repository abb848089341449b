{{lock}}
SET job += $values, job.wanted = CASE
  WHEN job.wanted IS :: LIST<STRING NOT NULL> THEN [id IN job.wanted WHERE NOT id IN $served]
END
