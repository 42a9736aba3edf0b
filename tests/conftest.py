"""Every hypothesis test is seeded and quick, and none has a time limit."""

from hypothesis import HealthCheck, settings

settings.register_profile(
    "diffolve",
    max_examples=30,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("diffolve")
