import pytest

from tests.support.slack_app import SlackApp


@pytest.fixture
def slack(world, receiver):
    app = SlackApp(world, receiver)
    yield app
    assert app.problems == []
