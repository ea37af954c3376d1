"""Failures that a person can act on. The command line prints them as they are."""


class AgentError(Exception):
    exit_code = 1


class Revoked(AgentError):
    # A code of its own lets a service manager know that a restart won't help.
    exit_code = 3


class NoService(AgentError):
    # The install line then starts the agent in the background instead.
    exit_code = 4
