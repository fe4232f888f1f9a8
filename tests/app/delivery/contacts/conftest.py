import pytest

from tests.support.contacts import add_person


@pytest.fixture
def p1(world, receiver):
    """A person whose one contact is on the webhook named app."""
    world.channel(receiver, "app", min_severity=None)
    return add_person(world)
