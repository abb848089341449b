"""When a job falls due: by a standard cron line, or at an interval."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from graphembed_service.core.errors import suggest

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_UNITS = {
    **dict.fromkeys(["s", "sec", "second", "seconds"], "seconds"),
    **dict.fromkeys(["m", "min", "minute", "minutes"], "minutes"),
    **dict.fromkeys(["h", "hour", "hours"], "hours"),
    **dict.fromkeys(["d", "day", "days"], "days"),
}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def parse_duration(text: str) -> timedelta:
    """Read a count and a unit.

    >>> print(parse_duration("90m"), parse_duration("2 Days"))
    1:30:00 2 days, 0:00:00
    """
    match = re.fullmatch(r"([1-9]\d{0,4}) *([a-z]+)", text.strip().casefold())
    if not match or match[2] not in _UNITS:
        raise ValueError(f'{text!r} is no length of time. Write one as "30s", "15m", "2h" or "1d"')
    return timedelta(**{_UNITS[match[2]]: int(match[1])})


@dataclass(frozen=True)
class Schedule:
    """Its slots depend on the text alone, so that all replicas agree on them."""

    rule: str | timedelta
    zone: ZoneInfo

    @classmethod
    def parse(cls, text: str, timezone: str = "UTC") -> Self:
        """Read five cron fields, a nickname such as @daily, or an interval such as "every 15m"."""
        try:
            zone = ZoneInfo(timezone)
        except KeyError, ValueError, OSError:
            hint = suggest(timezone, available_timezones())
            raise ValueError(f"there is no time zone {timezone!r}. {hint}") from None
        text = text.strip().casefold()
        if interval := re.match(r"@?every\b(.*)", text):
            return cls(parse_duration(interval[1].strip()), zone)
        line = _NICKNAMES.get(text, text)
        # Tools disagree on whether a sixth field is the first or the last.
        if len(line.split()) != 5:
            raise ValueError(
                f'the schedule {text!r} is neither five cron fields, as in "0 3 * * *", nor an '
                'interval, as in "every 15m"'
            )
        try:
            next(CronSim(line, datetime.now(zone)))
        except (CronSimError, StopIteration) as error:
            reason = str(error).casefold() or "no date matches"
            raise ValueError(f"the schedule {text!r} never fires: {reason}") from None
        return cls(line, zone)

    def __str__(self) -> str:
        return (
            f"every {self.rule}" if isinstance(self.rule, timedelta) else f"{self.rule} {self.zone}"
        )

    def in_words(self) -> str:
        if isinstance(self.rule, timedelta):
            return f"Every {self.rule}".replace(", 0:00:00", "")
        return f"{CronSim(self.rule, datetime.now(self.zone)).explain()}, {self.zone}"

    def next_after(self, moment: datetime) -> datetime:
        """Return the first slot later than the moment, in UTC."""
        if isinstance(self.rule, timedelta):
            return self.latest_at(moment) + self.rule
        # In the hour that comes twice, cronsim may offer a slot from its first pass.
        slots = (slot.astimezone(UTC) for slot in CronSim(self.rule, moment.astimezone(self.zone)))
        return next(slot for slot in slots if slot > moment)

    def latest_at(self, moment: datetime) -> datetime:
        """Return the last slot that is not later than the moment, in UTC."""
        if isinstance(self.rule, timedelta):
            # Counted from a midnight in the zone, so that "every 1d" falls on one.
            origin = _EPOCH - (self.zone.utcoffset(datetime(2024, 1, 1)) or timedelta())
            return origin + (moment - origin) // self.rule * self.rule
        # Walking forward is what defines the slots across a change of the clocks.
        before = (moment - timedelta(hours=2)).astimezone(self.zone)
        slot = next(CronSim(self.rule, before, reverse=True)).astimezone(UTC)
        while (following := self.next_after(slot)) <= moment:
            slot = following
        return slot
