import pytest

from diffolve.authoring.draws import Stream


@pytest.fixture
def rng():
    return Stream.named(1, "test")
