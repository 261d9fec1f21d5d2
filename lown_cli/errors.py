"""The two kinds of failure that users see. Anything else is a bug."""


class LownError(Exception):
    """The run cannot start or cannot go on."""


class RecordError(Exception):
    """One record fails, and the run goes on.

    `cause` is a short phrase with no particulars, by which the summary groups failures.
    """

    def __init__(self, cause: str, message: str | None = None) -> None:
        super().__init__(cause, message)
        self.cause = cause
        self.message = message or cause

    def __str__(self) -> str:
        return self.message
