from support.distributions import install  # noqa: F401
