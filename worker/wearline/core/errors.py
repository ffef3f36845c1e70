"""The one exception that reaches users as a message instead of a traceback."""


class WearlineError(Exception):
    """Something the user can fix. The text names the cause and, where there is one, the remedy."""
