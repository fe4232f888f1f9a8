import pytest

NO_END = "0001-01-01T00:00:00Z"


@pytest.fixture
def old(world, receiver):
    def create(**settings):
        grouping = {"group_by": ["name"], "group_wait": "0s", "group_interval": "0s"}
        return world.channel(receiver, **{"format": "alertmanager", **grouping, **settings})

    return create


def listed(message):
    return [(one["labels"]["host"], one["status"]) for one in message.body["alerts"]]


def test_the_body_is_version_4(world, hook, receiver, old):
    world.restart(public_url="https://tocsin.example")
    old(group_by=["name", "labels.team", "labels.absent"])
    world.patch("/channels/ops", {"receiver": "db/pager"})
    for host in ("b", "a"):
        hook.fire(host=host, labels={"team": 'd"b'}, summary="full", severity="critical")

    world.deliver()

    [message] = receiver.accepted
    common = {"alertname": "DiskFull", "team": 'd"b', "severity": "critical", "source": "prod"}
    prints = [one["fingerprint"] for one in message.body["alerts"]]
    assert message.body == {
        "version": "4",
        "receiver": "db/pager",
        "status": "firing",
        "groupKey": '{}:{alertname="DiskFull", team="d\\"b"}',
        "groupLabels": {"alertname": "DiskFull", "team": 'd"b'},
        "commonLabels": common,
        "commonAnnotations": {"summary": "full"},
        "externalURL": "https://tocsin.example",
        "truncatedAlerts": 0,
        "alerts": [
            {
                "status": "firing",
                "labels": {**common, "host": host},
                "annotations": {"summary": "full"},
                "startsAt": f"{world.now:%Y-%m-%dT%H:%M:%SZ}",
                "endsAt": NO_END,
                "generatorURL": "",
                "fingerprint": fingerprint,
            }
            for host, fingerprint in zip("ab", prints, strict=True)
        ],
    }
    assert len({int(one, 16) for one in prints}) == 2


def test_each_message_has_all_that_fire_and_the_newly_resolved(world, hook, receiver, old):
    old()
    for change, host in [
        (hook.fire, "a"),
        (hook.fire, "b"),
        (hook.resolve, "a"),
        (hook.resolve, "b"),
    ]:
        world.advance("1m")
        change(host=host)
        world.deliver()

    assert [(one.body["status"], listed(one)) for one in receiver.accepted] == [
        ("firing", [("a", "firing")]),
        ("firing", [("a", "firing"), ("b", "firing")]),
        ("firing", [("a", "resolved"), ("b", "firing")]),
        ("resolved", [("b", "resolved")]),
    ]
    assert receiver.accepted[-1].body["alerts"][0]["endsAt"] == f"{world.now:%Y-%m-%dT%H:%M:%SZ}"


def test_silenced_and_inhibited_members_are_left_out(world, hook, receiver, old):
    old()
    inhibition = {"while_firing": "event.name == 'Down'", "inhibit": "event.name == 'DiskFull'"}
    world.post("/inhibitions", {"name": "down", **inhibition, "equal": ["host"]})
    ids = [hook.fire(host=host)["alert_id"] for host in "abc"]
    world.deliver()
    world.silence(host="a")
    hook.fire(name="Down", host="b")
    world.post(f"/alerts/{ids[2]}/acknowledge")
    world.deliver()
    assert len(receiver.accepted) == 2

    hook.fire(host="d")
    world.deliver()

    assert listed(receiver.accepted[-1]) == [("c", "firing"), ("d", "firing")]


def test_without_send_resolved_an_end_sends_nothing_and_says_why(world, hook, receiver, old):
    old(send_resolved=False)
    hook.fire(host="a")
    world.deliver()
    hook.resolve(host="a")
    world.deliver()

    assert [listed(one) for one in receiver.attempts] == [[("a", "firing")]]
    [dropped] = world.items("/deliveries?state=dropped")
    assert "send_resolved is off" in dropped["detail"]


def test_max_alerts_keeps_the_new_alert(world, hook, receiver, old):
    old(max_alerts=2)
    for host in "abc":
        hook.fire(host=host)
    world.deliver()
    hook.fire(host="z")
    world.deliver()

    assert [one.body["truncatedAlerts"] for one in receiver.accepted] == [1, 2]
    assert listed(receiver.accepted[-1]) == [("a", "firing"), ("z", "firing")]


def test_a_group_is_repeated_once_in_a_period(world, hook, receiver, old):
    old(remind_every="1h")
    sent_at = []
    for minute in range(0, 200, 20):
        if minute < 60:
            hook.fire(host=f"h{minute}")
        world.sweep("escalation")
        before = len(receiver.accepted)
        world.deliver()
        sent_at += [minute] * (len(receiver.accepted) - before)
        world.advance("20m")

    assert sent_at == [0, 20, 40, 100, 160]
    assert len(listed(receiver.accepted[-1])) == 3


@pytest.mark.parametrize("group_by", [None, ["fingerprint"]])
def test_an_alert_alone_is_grouped_by_all_its_labels(world, hook, receiver, old, group_by):
    old(group_by=group_by, route_key='{}/{team="db"}')
    hook.fire(host="a")
    world.deliver()

    [message] = receiver.accepted
    assert message.body["groupLabels"] == message.body["alerts"][0]["labels"]
    assert message.body["groupKey"].startswith('{}/{team="db"}:{alertname="DiskFull", host="a"')


def test_a_test_is_an_alert_that_resolves(world, receiver, old):
    old()
    world.post("/channels/ops/test")
    world.deliver()
    world.advance("5m")
    world.deliver()

    fired, resolved = (one.body for one in receiver.accepted)
    assert (fired["status"], resolved["status"]) == ("firing", "resolved")
    assert fired["groupKey"] == resolved["groupKey"] == '{}:{alertname="Test message"}'
    assert fired["alerts"][0]["fingerprint"] == resolved["alerts"][0]["fingerprint"]


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"format": "alertmanager", "approvals": True}, "no place for an approval"),
        ({"max_alerts": 5}, "Set format to alertmanager"),
    ],
)
def test_settings_that_do_not_fit_the_format_are_refused(world, receiver, settings, problem):
    spec = {"name": "ops", "kind": "webhook", "url": receiver.url, **settings}

    assert problem in str(world.post("/channels", spec, expect=422))


def test_a_member_that_the_receiver_refuses_holds_back_no_other(world, hook, receiver, old):
    old()
    hook.fire(host="a")
    world.deliver()
    receiver.answer = lambda sent: 413 if ("a", "firing") in listed(sent) else 200

    for change in (hook.fire, hook.resolve):
        change(host="b")
        for _ in range(6):
            world.deliver()
            world.advance("1m")

    _, fired, resolved = receiver.accepted
    assert (listed(fired), listed(resolved)) == ([("b", "firing")], [("b", "resolved")])
    # Otherwise the receiver would close the group while a still fires.
    assert (resolved.body["status"], resolved.body["truncatedAlerts"]) == ("firing", 1)


def test_a_resolve_that_is_copied_to_a_fallback_lists_what_fires_there(world, hook, receiver, old):
    def settle():
        for _ in range(4):
            world.deliver()
            world.advance("1m")
            world.sweep("fallback")

    old(name="spare", min_severity=None, url=f"{receiver.url}/spare")
    old(fallback="spare")
    hook.fire(host="a")
    world.deliver()
    receiver.answer = lambda sent: 200 if sent.path == "/spare" else 503
    hook.fire(host="b")
    settle()
    hook.resolve(host="a")
    settle()

    copies = [one for one in receiver.accepted if one.path == "/spare"]
    assert [(one.body["status"], listed(one)) for one in copies] == [
        ("firing", [("b", "firing")]),
        ("firing", [("a", "resolved"), ("b", "firing")]),
    ]
