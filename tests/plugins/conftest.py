import pytest

from diffolve.authoring.draws import Stream


@pytest.fixture
def rng():
    return Stream(1, "test")
