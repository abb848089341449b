"""Says when a job's slot has come. The run itself is queued in the database."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from graphembed_service.jobs.job import Job
from graphembed_service.jobs.schedule import Schedule


class _Trigger(BaseTrigger):  # type: ignore[misc]
    """APScheduler's own counts weekdays from Monday, and fires twice when the clocks go back."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return self._schedule.next_after(previous_fire_time or now)


class Clock:
    def __init__(self, on_slot: Callable[[str], None]) -> None:
        self._on_slot = on_slot
        # By default, APScheduler drops a tick that is more than a second late.
        defaults = {"misfire_grace_time": None, "coalesce": True}
        self._scheduler = BackgroundScheduler(timezone=UTC, job_defaults=defaults)
        self._scheduler.start()

    def follow(self, jobs: Mapping[str, Job]) -> None:
        self._scheduler.remove_all_jobs()
        for name, job in jobs.items():
            if schedule := job.slots():
                self._scheduler.add_job(self._on_slot, _Trigger(schedule), args=[name])

    def stop(self) -> None:
        self._scheduler.shutdown(wait=False)
