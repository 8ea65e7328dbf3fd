import pytest

from tests.support.cast import assistant, fresh, pending, start, vote, work
from tests.support.upstream import call


@pytest.fixture
def proposed(model):
    """Has the model call `tool`. Returns the pending request, or None if the call was invalid."""

    def propose(arguments, **more):
        assistant(tools=["tool"])
        model.turns = [[call("tool", arguments)]]
        return next(iter(pending(start(**more))), None)

    return propose


@pytest.fixture
def approved(proposed):
    """Returns the request once the workers have done all that they can."""

    def run(arguments, **more):
        request = vote(proposed(arguments, **more))
        work()
        return fresh(request)

    return run
