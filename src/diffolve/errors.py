"""The errors that diffolve raises."""


class ConfigError(ValueError):
    """A setting, bound or file is invalid. Raised before the first evaluation."""


class WorkerError(RuntimeError):
    """A worker process died, or the executor that ran it broke."""


class PluginError(RuntimeError):
    """A component failed, or broke the contract of its hook, during a run."""
