import pytest


@pytest.fixture
def ops(world, receiver):
    """Here, a channel that receives only what a rule sends."""
    return world.channel(receiver, min_severity=None)
