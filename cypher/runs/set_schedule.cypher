// A new or changed schedule has missed nothing yet.
{{lock}}
WHERE coalesce(job.schedule, '') <> coalesce($schedule, '')
SET job.schedule = $schedule, job.slot = $slot
