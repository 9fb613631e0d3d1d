"""The errors that are the user's to fix."""


class WakewatchError(Exception):
    """Says what was wrong, where, and what to do. The command line prints it without a traceback."""


class TooLittleDataError(WakewatchError):
    """The reports cannot support a model."""


class TooLittleTimeError(WakewatchError):
    """The time budget cannot support a model."""


class UnreachableError(WakewatchError):
    """A server did not answer, or could not do the work. It may later, so a task is tried again."""


class PartlyDoneError(WakewatchError):
    """A run did all that it could, and `reporting.health` names what it could not."""
