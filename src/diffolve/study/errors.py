from diffolve.errors import ConfigError


class StudySetupError(ConfigError):
    """A fault in how a study was set up, which shows only in a run, such as a measure that raises.

    It ends the study. As a failed run, it would count against an algorithm that is not to blame.
    """
