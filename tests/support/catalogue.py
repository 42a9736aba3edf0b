from diffolve.config import registry

_ONLY_FOR_REFITS = {"local", "local-descent"}  # tests/plugins/fit/test_local.py covers them


def for_any_run(kind):
    """The registered parts or presets of a kind, without those that refuse a plain `minimize`."""
    return [entry for entry in registry.entries(kind) if entry.name not in _ONLY_FOR_REFITS]
