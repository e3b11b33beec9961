"""The exceptions and warnings that replicafit raises on purpose."""


class ReplicafitError(ValueError):
    """Something that the user can mend. The message says what and where."""


class ArgumentError(ReplicafitError):
    """An argument or option that the call cannot work with."""


class DataError(ReplicafitError):
    """Measurements or errors that make no sense."""


class SingularCovarianceError(DataError):
    """A covariance with no inverse. `point` is the index at which it fails."""

    def __init__(self, message: str, point: int = 0) -> None:
        super().__init__(message)
        self.point = point


class FormatError(ReplicafitError):
    """A file that is damaged, ambiguous or not of the expected format."""


class ArchiveError(FormatError):
    """An ensemble archive that cannot be loaded."""


class ReplicafitWarning(UserWarning):
    """Something that did not stop the work, and that the user should know."""
