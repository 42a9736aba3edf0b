"""Sizes beyond which a study is refused at once."""

from diffolve.errors import ConfigError

MAX_RUNS = 200_000
MAX_VARIANTS = 1_000
MAX_PROBLEMS = 1_000
MAX_SEEDS = 1_000
MAX_WORKERS = 256
MAX_NAME_LENGTH = 200


def refuse_above(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise ConfigError(f"the study has {count:,} {what}; the limit is {limit:,}")
