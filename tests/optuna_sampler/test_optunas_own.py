"""The test cases that Optuna publishes for samplers."""

import functools

import pytest
from optuna.testing import pytest_samplers as cases

from diffolve.optuna import Sampler


class TestSampler(
    cases.BasicSamplerTestCase, cases.RelativeSamplerTestCase, cases.MultiObjectiveSamplerTestCase
):
    @pytest.fixture
    def sampler(self):
        return functools.partial(Sampler, seed=1)
