from tests.support.stored_config import spoil


def test_the_alerts_of_a_source_that_cannot_be_read_do_not_expire(world):
    world.source(resolve_after="5m").fire()
    spoil(world, "source", "prod", kind="newer")
    world.advance("1h")

    world.sweep("expiry")

    assert world.count("/alerts?state=firing&source=prod") == 1
