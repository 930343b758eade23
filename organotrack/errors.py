"""The one error type for mistakes that the user can fix."""


class UserError(Exception):
    """Its message is one clear sentence, shown without a traceback."""
