"""Standard cron, in any time zone."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphembed_service.jobs.schedule import Schedule

BERLIN = ZoneInfo("Europe/Berlin")


def slots(text, start, count, timezone="UTC"):
    schedule, found = Schedule.parse(text, timezone), [start]
    for _ in range(count):
        found.append(schedule.next_after(found[-1]))
    return found[1:]


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("0 3 * * 0", [3, 10, 17, 24]),
        ("0 3 * * 7", [3, 10, 17, 24]),
        ("0 3 * * SUN", [3, 10, 17, 24]),
        ("0 3 13 * fri", [1, 8, 13, 15]),
        ("@daily", [2, 3, 4, 5]),
    ],
)
def test_days_are_those_of_standard_cron(text, days):
    # The first of January 2027 is a Friday.
    assert [slot.day for slot in slots(text, datetime(2027, 1, 1, tzinfo=UTC), 4)] == days


@pytest.mark.parametrize("start", [datetime(2027, 3, 26), datetime(2027, 10, 29)], ids=str)
def test_job_at_half_past_two_runs_once_a_day_when_the_clocks_change(start):
    found = slots("30 2 * * *", start.replace(tzinfo=BERLIN), 5, "Europe/Berlin")

    days = [(start + timedelta(days=later)).date() for later in range(5)]
    assert [slot.astimezone(BERLIN).date() for slot in found] == days


@given(
    text=st.sampled_from(["30 2 * * *", "*/20 * * * *", "0 */3 * * *", "every 50m", "every 1d"]),
    change=st.sampled_from([datetime(2027, 3, 28, tzinfo=UTC), datetime(2027, 10, 31, tzinfo=UTC)]),
    seconds=st.integers(-3600, 4 * 3600),
)
def test_every_moment_lies_between_two_slots_in_a_row(text, change, seconds):
    schedule, moment = Schedule.parse(text, "Europe/Berlin"), change + timedelta(seconds=seconds)

    latest, following = schedule.latest_at(moment), schedule.next_after(moment)

    assert latest <= moment < following
    assert schedule.next_after(latest) == following
    assert schedule.latest_at(following) == following


def test_interval_has_the_same_slots_whenever_a_replica_starts():
    start = datetime(2027, 1, 5, 9, 7, 31, tzinfo=UTC)

    assert [f"{slot:%H:%M:%S}" for slot in slots("every 15m", start, 2)] == ["09:15:00", "09:30:00"]


@pytest.mark.parametrize(
    ("text", "timezone", "message"),
    [
        ("0 0 31 2 *", "UTC", "never fires"),
        ("0 25 * * *", "UTC", "never fires: bad hour"),
        ("0 0 3 * * *", "UTC", "five cron fields"),
        ("every 0s", "UTC", "no length of time"),
        ("@daily", "Europe/Berlim", "Did you mean 'Europe/Berlin'"),
    ],
)
def test_unusable_schedule_is_refused(text, timezone, message):
    with pytest.raises(ValueError, match=message):
        Schedule.parse(text, timezone)
