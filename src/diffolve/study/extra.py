"""The packages of the `study` extra."""

from importlib.util import find_spec

from diffolve.errors import ConfigError

FOR_REPORTS = ("pandas", "jinja2")


def require(*packages: str) -> None:
    """Say how to install those that are missing, without importing the others."""
    missing = [name for name in packages if find_spec(name) is None]
    if missing:
        raise ConfigError(
            f"this needs {' and '.join(missing)}, from the study extra. "
            'In the diffolve folder, run: pip install ".[study]"'
        )
