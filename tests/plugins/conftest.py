import pytest

from diffolve.draws import Stream


@pytest.fixture
def rng():
    return Stream(1, "test")
