import asyncio

import pytest

from sayso_client import AsyncClient, Client, ConfigurationError, Expired, Rejected, gated
from sayso_client.testing import FakeSayso


@gated
def refund(order: str, amount: float):
    return amount


def test_the_latest_instruction_that_fits_decides():
    with FakeSayso() as sayso:
        sayso.approve(edit={"amount": 5})
        sayso.reject("mail")
        assert refund("A-17", 50) == 5
        assert [Client().check(tool, {}).then for tool in ("refund", "mail")] == ["allow", "deny"]
        sayso.reject("refund", reason="Too much.")
        with pytest.raises(Rejected, match="Too much"):
            refund("A-17", 50)
        sayso.expire()
        with pytest.raises(Expired):
            refund("A-17", 50)
        sayso.answer("Blue")
        assert asyncio.run(AsyncClient().ask("Which colour?")) == "Blue"
    assert [request.status for request in sayso.requests] == ["succeeded", "rejected", "expired", "answered"]


def test_a_request_stays_pending_until_an_instruction_comes():
    with FakeSayso() as sayso:
        request = Client().propose("refund", {"amount": 1})
        assert request.status == "pending"
        sayso.approve()
        assert Client().collect(request.id, lambda request: request.arguments) == {"amount": 1}


def test_waiting_with_no_instruction_fails_the_test_and_the_fake_ends_with_its_block():
    with FakeSayso(), pytest.raises(AssertionError, match="Nothing decides refund"):
        refund("A-17", 50)
    with pytest.raises(ConfigurationError):
        refund("A-17", 50)
