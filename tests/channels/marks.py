import pytest


def only(*kinds):
    """For what one platform alone does, or what does not depend on the platform."""
    return pytest.mark.parametrize("platform", kinds, indirect=True)
