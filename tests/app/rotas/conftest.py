from datetime import UTC, datetime

import pytest

from tests.support.rotas import set_up_rota


@pytest.fixture
def db(world, receiver):
    """It is Tuesday 5 January 2027, at noon in Paris. p1 is on call."""
    world.set_clock(datetime(2027, 1, 5, 11, tzinfo=UTC))
    set_up_rota(world, receiver)


@pytest.fixture
def p2(world, db):
    """The token of p2, who is a responder."""
    world.patch("/people/p2", {"token_name": "responder"})
    return world.token_for("responder")
