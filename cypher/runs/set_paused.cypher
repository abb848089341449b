{{lock}}
SET job.paused = $paused
