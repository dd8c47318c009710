class LaunchError(Exception):
    """Why a command cannot start, as one line for the operator."""
