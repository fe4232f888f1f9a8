import pytest


@pytest.fixture
def examples(request):
    """How many examples to try: the usual number, times --effort."""
    return lambda usual: usual * request.config.option.effort
