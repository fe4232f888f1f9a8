import pytest

from tests.support.ntfy import running_ntfy


@pytest.fixture
def ntfy(tmp_path):
    with running_ntfy(tmp_path) as url:
        yield url
