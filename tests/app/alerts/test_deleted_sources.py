"""No sender can resolve the alerts of a source that was deleted."""


def firing(world):
    return sorted(alert["name"] for alert in world.items("/alerts?state=firing"))


def test_they_are_closed_with_the_reason(world, receiver, ops, hook):
    hook.fire("Orphan")
    world.source("other").fire("Kept")
    world.post("/sources/other/rotate")
    world.deliver()

    world.delete("/sources/prod")
    world.sweep("expiry")
    world.deliver()

    assert firing(world) == ["Kept"]
    assert receiver.news()[-1] == ("resolved", "Orphan")
    assert any("Its source prod was deleted" in one["reason"] for one in world.items("/events"))


def test_one_is_closed_only_after_its_message_has_gone(world, receiver, ops, hook):
    hook.fire("Accepted")
    world.delete("/sources/prod")

    world.sweep("expiry")
    assert firing(world) == ["Accepted"]

    world.deliver()
    world.sweep("expiry")
    assert firing(world) == []
