from app.maintenance import retention


def names(world, path):
    return [item["name"] for item in world.items(path)]


def prune(world):
    # An anchor goes one pass after its duplicates.
    world.sweep("retention")
    world.sweep("retention")


def test_each_record_is_kept_for_its_own_time(world, hook, ops):
    world.silence(name="Unrelated")
    hook.fire("Over")
    hook.fire("Over")
    hook.resolve("Over")
    world.deliver()

    world.advance("29d")
    prune(world)
    assert (world.count("/events"), world.count("/deliveries")) == (3, 2)

    world.advance("2d")
    prune(world)
    assert (world.count("/events"), world.count("/deliveries")) == (0, 0)
    assert world.sql("SELECT id FROM raw_bodies") == world.sql("SELECT key FROM resolutions") == []
    assert names(world, "/alerts") == ["Over"]

    audit = world.items("/audit")
    world.advance("60d")
    prune(world)
    assert world.count("/alerts") == world.count("/silences") == 0
    assert world.items("/audit") == audit


def test_what_is_still_needed_stays(world, hook, ops):
    opening = hook.fire("Open")
    world.advance("1h")
    hook.fire("Open")
    world.advance("1h")
    anchor = hook.fire("Open")
    hook.fire("Unsent")
    hook.resolve("Unsent")

    world.advance("100d")
    prune(world)

    assert [event["id"] for event in world.items("/events")] == [opening["id"], anchor["id"]]
    assert names(world, "/alerts") == ["Open", "Unsent"]
    assert world.count("/deliveries?state=pending") == 5


def test_an_alert_says_the_same_once_its_events_are_gone(world, hook):
    hook.fire("Over", summary="It was 95% full.", labels={"disk": "sda"})
    hook.resolve("Over")
    [before] = world.items("/alerts")

    world.advance("31d")
    prune(world)

    assert world.count("/events") == 0
    assert world.items("/alerts?name=Over") == [before]


def test_a_duplicate_stays_readable_while_it_is_kept(world, hook):
    hook.fire()
    world.advance("4m")
    duplicate = hook.fire()
    hook.resolve()

    world.advance("29d23h58m")
    prune(world)

    assert world.get(f"/events/{duplicate['id']}")["name"] == "DiskFull"


def test_pruning_walks_past_rows_that_must_stay(world, hook, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 3)
    hook.receipts([{"name": f"Open{n}"} for n in range(10)])
    hook.receipts([{"name": f"Never{n}", "status": "resolved"} for n in range(10)])
    world.advance("31d")
    hook.resolve("Young")

    prune(world)

    assert names(world, "/events") == [f"Open{n}" for n in range(10)] + ["Young"]


def test_a_firing_message_is_kept_as_long_as_its_resolve(world, hook, ops):
    hook.fire()
    world.deliver()
    world.advance("40d")
    prune(world)
    hook.resolve()
    world.deliver()

    world.advance("29d")
    prune(world)
    assert world.queued() == ["fired", "resolved"]
    world.advance("2d")
    prune(world)
    assert world.queued() == []
