"""Holds rotas to a model that walks through time one minute after another."""

import random
from datetime import UTC, datetime, timedelta
from itertools import groupby
from zoneinfo import ZoneInfo

import pytest

from app.domain.config.kinds import ROTA
from app.domain.rotas.rota import Override
from app.domain.rotas.shifts import Timetable

MINUTE = timedelta(minutes=1)
WEEK = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
MINUTES_WALKED = 4 * 1440

# A zone, and the local time at which its clocks were changed.
CLOCK_CHANGES = [
    ("Europe/Paris", "2024-03-31T02:00"),
    ("Europe/Paris", "2024-10-27T03:00"),
    ("Australia/Lord_Howe", "2024-04-07T02:00"),
    ("Australia/Lord_Howe", "2024-10-06T02:00"),
    ("America/Sao_Paulo", "2017-10-15T00:00"),
    ("America/Sao_Paulo", "2018-02-18T00:00"),
    ("Pacific/Apia", "2011-12-30T00:00"),
    ("Africa/Casablanca", "2024-03-10T03:00"),
    ("Africa/Casablanca", "2024-04-14T02:00"),
    ("Antarctica/Troll", "2024-10-27T03:00"),
    ("Asia/Kathmandu", "1986-01-01T00:00"),
    ("America/St_Johns", "2010-11-07T00:01"),
]


def random_layer(rng, change):
    def near_change():
        return change + rng.choice([0, 1, -1, 15, -15, 30, -30, -60, rng.randrange(1440)]) * MINUTE

    def hours():
        days = rng.sample(WEEK, rng.randint(1, 7))
        until = rng.choice([f"{near_change():%H:%M}"] * 4 + ["24:00"])
        return {"days": days, "from": f"{near_change():%H:%M}", "until": until}

    starts = near_change() - timedelta(days=rng.choice([-1, 0, 1, 7, 210]))
    ends = near_change() + timedelta(days=rng.choice([0, 1]))
    return {
        "people": rng.choices(["p1", "p2", "p3", "p4"], k=rng.randint(1, 4)),
        "starts": starts.isoformat(),
        "ends": ends.isoformat() if ends > starts and rng.random() < 0.2 else None,
        "shift": f"{rng.choice([7, 20, 60, 90, 480, 720, 1440, 1440, 2160, 10080])}m",
        "during": [hours() for _ in range(rng.choice([0, 0, 1, 1, 3]))],
    }


def random_override(rng, number, start):
    starts_at = start + rng.randrange(-500, MINUTES_WALKED) * MINUTE
    return Override(number, "db", "p5", starts_at, starts_at + rng.randint(1, 900) * MINUTE, "p5")


def is_within(hours, local):
    now, today, yesterday = f"{local:%H:%M}", WEEK[local.weekday()], WEEK[local.weekday() - 1]
    if hours["from"] < hours["until"]:
        return today in hours["days"] and hours["from"] <= now < hours["until"]
    is_evening = today in hours["days"] and now >= hours["from"]
    return is_evening or (yesterday in hours["days"] and now < hours["until"])


def walk(spec, overrides, start):
    """For each minute: the person, the layer and the override."""
    zone, layers = ZoneInfo(spec["timezone"]), spec["layers"]
    hand_overs = [datetime.fromisoformat(layer["starts"]) for layer in layers]
    shifts_begun = [0] * len(layers)
    latest_shown = start.astimezone(zone).replace(tzinfo=None)
    for minute in range(MINUTES_WALKED):
        moment = start + minute * MINUTE
        # When the clocks go back, a rota waits for them to catch up.
        latest_shown = max(latest_shown, moment.astimezone(zone).replace(tzinfo=None))
        duty = (None, None, None)
        for n, layer in enumerate(layers):
            while hand_overs[n] <= latest_shown:
                hand_overs[n] += int(layer["shift"][:-1]) * MINUTE
                shifts_begun[n] += 1
            is_over = layer["ends"] and latest_shown.isoformat() >= layer["ends"]
            is_open = not layer["during"] or any(
                is_within(h, latest_shown) for h in layer["during"]
            )
            if shifts_begun[n] and is_open and not is_over:
                duty = (layer["people"][(shifts_begun[n] - 1) % len(layer["people"])], n + 1, None)
        for override in overrides:
            if override.starts_at <= moment < override.ends_at:
                duty = (override.person, None, override)
        yield duty


def runs(duties, start):
    for duty, minutes in groupby(duties):
        end = start + len(list(minutes)) * MINUTE
        yield start, end, duty
        start = end


@pytest.mark.parametrize(("timezone", "changed_at"), CLOCK_CHANGES)
def test_rotas_agree_with_a_minute_by_minute_model(timezone, changed_at):
    rng, change = random.Random(timezone + changed_at), datetime.fromisoformat(changed_at)
    zone = ZoneInfo(timezone)
    start = (change - timedelta(days=2)).replace(tzinfo=zone).astimezone(UTC)
    end = start + MINUTES_WALKED * MINUTE
    assert start.astimezone(zone).utcoffset() != end.astimezone(zone).utcoffset()
    for _ in range(8):
        layers = [random_layer(rng, change) for _ in range(rng.randint(1, 3))]
        spec = {"name": "db", "timezone": timezone, "layers": layers}
        overrides = [random_override(rng, n, start) for n in range(rng.choice([0, 0, 4]))]
        timetable = Timetable(ROTA.load(spec), overrides)

        duties = list(walk(spec, overrides, start))

        expected = list(runs(duties, start))
        assert list(timetable.shifts(start, end)) == expected, spec
        assert list(timetable.gaps(start, end)) == [one for one in expected if not one[2][0]], spec
        of_p1 = [one for one in expected if one[2][0] == "p1"]
        assert list(timetable.shifts_of("p1", start, end)) == of_p1, spec
        for minute in [*range(2880 - 130, 2880 + 130, 3), *rng.sample(range(MINUTES_WALKED), 20)]:
            moment = start + minute * MINUTE + timedelta(seconds=rng.choice([0, 59]))
            assert timetable.duty_at(moment) == duties[minute], (spec, moment)
        for begins, ends, _person in list(runs((one[0] for one in duties), start))[:-1]:
            assert timetable.until(begins) == ends, (spec, begins)


def timetable_of(*layers):
    usual = {"starts": "2027-01-04T09:00", "shift": "7d"}
    spec = {"name": "db", "timezone": "Europe/Paris", "layers": [usual | one for one in layers]}
    return Timetable(ROTA.load(spec))


def test_the_hand_over_stays_at_nine_when_summer_time_begins():
    timetable = timetable_of({"people": ["p1", "p2"]})

    assert (
        timetable.until(datetime(2027, 3, 20, tzinfo=UTC)).isoformat().endswith("22T08:00:00+00:00")
    )
    assert (
        timetable.until(datetime(2027, 3, 27, tzinfo=UTC)).isoformat().endswith("29T07:00:00+00:00")
    )


def test_someone_who_is_always_on_call_has_no_until():
    nights = {"people": ["p1"], "during": [{"from": "22:00", "until": "06:00"}]}
    timetable = timetable_of({"people": ["p1", "p1"], "shift": "1m"}, nights)

    assert timetable.until(datetime(2027, 2, 1, tzinfo=UTC)) is None
