"""Why a definition is not taken, where that is more than a mistake in it."""

from gateway.config.convert import ConfigError


class NotGiven(ConfigError):
    """It asks for something that the operator has not given this tenant."""


class NameTaken(ConfigError):
    pass
