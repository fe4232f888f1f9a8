import pytest


@pytest.fixture
def ops(world, receiver):
    """Here, a channel that hears only what a rule sends."""
    return world.channel(receiver, min_severity=None)


@pytest.fixture
def pager(world, receiver):
    return world.channel(receiver, "pager", min_severity="critical")
