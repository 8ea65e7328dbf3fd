import pytest

from tests.support.team import Team


@pytest.fixture
def team(model):
    return Team(model)
