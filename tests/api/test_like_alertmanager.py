"""The same calls to a real Alertmanager and to Tocsin get the same answers."""

import json
from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from tests.support.alertmanager_api import AlertmanagerApi
from tests.support.client import HttpClient
from tests.support.senders import running_alertmanager

# Among them are the names of Tocsin's own fields and labels.
LABELS = ("alertname", "severity", "host", "name", "instance", "source", "summary", "peer_ip")
VALUES = ("page", "critical", "warning", "db-1", "db-1:9100", 'a "b", c', "é\\")
PATTERNS = (".*", ".+", "", "db-1", "db.*", "page|warning", "(?i)PAGE", "|critical", r"\w+")
HOUR = timedelta(hours=1)


@pytest.fixture
def both(world, tmp_path):
    with running_alertmanager(tmp_path / "alertmanager", None) as url:
        yield AlertmanagerApi(HttpClient(url), "unused"), AlertmanagerApi(world)


def some_labels(random):
    return {name: random.choice(VALUES) for name in random.sample(LABELS, random.randint(1, 5))}


def some_matcher(random):
    op = random.choice(("=", "!=", "=~", "!~"))
    return random.choice(LABELS), op, random.choice(PATTERNS if "~" in op else (*VALUES, ""))


def listed(api, **query):
    return [(alert["fingerprint"], alert["labels"]) for alert in api.get("/alerts", **query)]


def test_filters_select_the_same_alerts(both):
    random = Random(1)
    label_sets = [some_labels(random) for _ in range(60)]
    for api in both:
        api.fire(*label_sets)
    sizes = set()
    for _ in range(150):
        matchers = [some_matcher(random) for _ in range(random.randint(0, 2))]
        texts = [f"{n}{op}{json.dumps(v, ensure_ascii=False)}" for n, op, v in matchers]
        theirs, ours = (listed(api, filter=texts) for api in both)
        assert ours == theirs, texts
        sizes.add(len(ours))
    assert len(sizes) > 10


def test_silences_cover_the_same_alerts_whether_they_fire_before_or_after(world, both):
    random = Random(2)
    sizes = set()
    for number in range(25):
        before, after = (
            [{**some_labels(random), "n": str(number)} for _ in range(8)] for _ in "ab"
        )
        matchers = [some_matcher(random), ("n", "=", str(number))]
        for api in both:
            api.fire(*before)
            api.silence(world.now, world.now + HOUR, *matchers)
            api.fire(*after)
        theirs, ours = (listed(api, active="false", filter=f"n={number}") for api in both)
        assert ours == theirs, matchers
        sizes.add(len(ours))
    assert len(sizes) > 5


def test_silences_are_updated_replaced_and_refused_alike(world, both):
    def story(api):
        now = datetime.now(UTC)
        world.set_clock(now)
        db, web = ("team", "=", "db"), ("team", "!~", "web.*")
        ids = [api.silence(now, now + HOUR, db), api.silence(now + HOUR, now + 2 * HOUR, db, web)]

        def change(uuid, **changes):
            ids.append(api.save({**api.get(f"/silence/{uuid}"), **changes}))
            return ids[-1]

        active, pending = ids
        change(active, endsAt=(now + 3 * HOUR).isoformat(), comment="longer", createdBy="p2")
        change(pending, startsAt=(now + HOUR / 2).isoformat())
        change(pending, startsAt=(now - HOUR).isoformat())
        moved = change(active, startsAt=(now + HOUR).isoformat())
        narrowed = change(moved, matchers=[{"name": "host", "value": "a", "isRegex": False}])
        for _ in range(2):
            api.call("DELETE", f"/silence/{narrowed}")
        change(narrowed, endsAt=(now + 9 * HOUR).isoformat())

        api.silence(now, now + HOUR, ("team", "=~", ".*"), expect=400)
        api.silence(now, now + HOUR, ("team", "=~", "("), expect=400)
        api.silence(now + HOUR, now + HOUR, db, expect=400)
        api.silence(now - 2 * HOUR, now - HOUR, db, expect=400)
        unknown = "00000000-0000-4000-8000-000000000000"
        api.silence(now, now + HOUR, db, id=unknown, expect=404)
        api.get(f"/silence/{unknown}", expect=404)

        shown = {ids.index(one["id"]): one for one in api.get("/silences")}
        kept = ("status", "matchers", "comment", "createdBy")
        return (
            [ids.index(uuid) for uuid in ids],
            {number: [one[field] for field in kept] for number, one in shown.items()},
            [number for number, one in shown.items() if one["status"]["state"] != "expired"],
            {ids.index(one["id"]) for one in api.get("/silences", filter='team!~"web.*"')},
        )

    theirs, ours = map(story, both)
    assert ours == theirs
