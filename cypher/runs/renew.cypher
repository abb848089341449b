{{lock}}
WHERE job.holder = $run
SET job.expires = datetime.realtime() + duration({seconds: $seconds}), job.phase = $phase
RETURN job.cancelled
