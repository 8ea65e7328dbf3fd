import pytest

from approvals.sweep import lapse_overdue
from tests.support.mail import send_what_is_due


@pytest.fixture
def after(people, later):
    """Lets that much time pass, with the outbox at work before and after it."""

    def wait(**span):
        send_what_is_due()
        later(**span)
        lapse_overdue()
        send_what_is_due()

    return wait
