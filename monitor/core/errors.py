class InputError(ValueError):
    """A mistake in what the user gave. Its message names the cause, and is shown without a traceback."""
