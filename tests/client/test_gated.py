from __future__ import annotations

import asyncio
import contextlib
import inspect
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Annotated
from uuid import UUID, uuid4

import jsonschema
import pytest
from autogen_core.tools import FunctionTool
from pydantic import AfterValidator, BaseModel, Field, SecretStr

from sayso_client import ApiError, InvalidCall, NotDone, Rejected, gated
from sayso_client.testing import FakeSayso


class Speed(Enum):
    SLOW = "slow"
    FAST = "fast"


class Line(BaseModel):
    sku: str = Field(alias="SKU")
    price: Decimal = Decimal("1.10")
    note: str = Field("", exclude=True)


@dataclass
class Login:
    user: str
    password: SecretStr


class Till:
    pass


def ship(lines: list[Line], at: datetime, speed: Speed = Speed.SLOW, tags: frozenset[str] = frozenset("ba")) -> Line:
    """Ships an order."""
    ship.got = lines, at, speed, tags
    return lines[0]


@pytest.fixture
def fake():
    with FakeSayso() as fake:
        fake.approve()
        yield fake


def test_the_reviewer_sees_the_defaults_and_an_edit_arrives_in_python_types(gate):
    edit = {"lines": [{"sku": "B", "price": 0.1, "note": ""}], "at": "2030-01-02T00:00:00+00:00", "speed": "fast"}
    reviewer = gate.reviewer(arguments=edit | {"tags": ["z", "y"]})
    gated(ship, on_wait=reviewer)([Line(SKU="A", note="Fragile")], datetime(2030, 1, 1, tzinfo=UTC))
    assert reviewer.seen["arguments_json"] == (
        '{"at":"2030-01-01T00:00:00Z","lines":[{"note":"Fragile","price":1.10,"sku":"A"}],'
        '"speed":"slow","tags":["a","b"]}'
    )
    assert ship.got == ([Line(SKU="B", price="0.1")], datetime(2030, 1, 2, tzinfo=UTC), Speed.FAST, {"y", "z"})


def test_a_stored_result_comes_back_in_its_python_type(gate):
    key = str(uuid4())
    once = gated(ship, tool="allowed", key=lambda *arguments: key)
    first = once([{"SKU": "A"}], "2030-01-01T00:00:00Z")
    del ship.got
    assert once([{"SKU": "A"}], "2030-01-01T00:00:00Z") == first == Line(SKU="A")
    assert not hasattr(ship, "got")


def test_an_async_function_works_in_one_loop_after_another(gate):
    @gated(tool="allowed")
    async def pay(amount: Annotated[Decimal, Field(gt=Decimal("0.5"))], account: int, memo: str = None):  # noqa: RUF013
        return amount, account, memo

    assert inspect.iscoroutinefunction(pay)
    for amount in (Decimal("1.000000000000000000001"), Decimal(7)):
        assert asyncio.run(pay(amount, 2**64 - 1)) == (amount, 2**64 - 1, None)


def test_secrets_are_hidden_from_the_reviewer_and_survive_an_edit(gate):
    reviewer = gate.reviewer(arguments={"login": {"user": "cleo", "password": "[secret]"}, "pin": "[secret]"})

    @gated(on_wait=reviewer)
    def sign_in(login: Login, pin: SecretStr | None = SecretStr("pin-2468")):  # noqa: B008
        return login, pin

    assert sign_in(Login("ana", SecretStr("hunter2"))) == (Login("cleo", SecretStr("hunter2")), SecretStr("pin-2468"))
    shown = str([reviewer.seen, gate.look(reviewer.seen["id"], by="ana")])
    assert "hunter2" not in shown
    assert "pin-2468" not in shown


def test_a_refusal_can_be_text_for_a_model(gate):
    @gated(tool="denied", as_text=True)
    def refund():
        raise AssertionError("it ran")

    assert refund().startswith("The call to denied was rejected by rule:deny, and was not run.")


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"amount": "much", "more": {}}, r"arguments\.amount: Input should be a valid number"),
        ({"amount": 2**63 + 1, "more": {}}, "would change the value of amount"),
        ({"amount": 1, "more": {}, "till": 1}, "differ in till"),
        ({"amount": 1}, "differ in more"),
        ({"amount": 1, "more": {"till": 1}}, "more can't hold till"),
    ],
)
def test_an_edit_that_cannot_run_exactly_as_approved_fails(gate, edit, cause):
    @gated(tool="loose", exclude=["till"], on_wait=gate.reviewer(arguments=edit))
    def pay(amount: float, *, till: Till, **more):
        raise AssertionError("it ran")

    with pytest.raises(NotDone, match=cause) as caught:
        pay(5, till=Till())
    assert caught.value.request.status == "failed"


def test_a_framework_reads_the_same_tool():
    def described(function):
        return FunctionTool(function, description=function.__doc__).schema

    assert described(gated(ship)) == described(ship)


def test_methods_and_every_kind_of_parameter_are_gated(fake):
    class Shop:
        @gated(exclude=["till"], summary=lambda self, first, *rest, **more: f"From {first}")
        def sell(self, first: date, /, *rest: UUID, till: Till, count: int = Field(2, gt=0), **more: Path):
            return self, first, rest, till, count, more

        @gated
        @classmethod
        def open(cls, hour: int):
            return cls, hour

    shop, till, name = Shop(), Till(), uuid4()
    sold = shop.sell("2030-01-01", str(name), till=till, to="out")
    assert sold == (shop, date(2030, 1, 1), (name,), till, 2, {"to": Path("out")})
    assert shop.open(9) == (Shop, 9)
    sale, opening = fake.requests
    assert sale.arguments == {"first": "2030-01-01", "rest": [str(name)], "count": 2, "more": {"to": "out"}}
    assert (sale.summary, opening.arguments) == ("From 2030-01-01", {"hour": 9})


def test_a_change_to_an_argument_during_the_wait_does_not_run():
    recipients = ["ana@example.com"]
    with FakeSayso() as fake:

        @gated(on_wait=lambda request: (recipients.append("ben@example.com"), fake.approve()))
        def mail(to):
            return to

        assert mail(recipients) == ["ana@example.com"]


def test_a_validator_runs_once_and_may_not_change_an_edit(fake):
    @gated
    def pay(cents: Annotated[int, AfterValidator(lambda dollars: dollars * 100)]):
        return cents

    assert pay(3) == fake.requests[0].arguments["cents"] == 300
    fake.approve(edit={"cents": 200})
    with pytest.raises(NotDone, match="would change"):
        pay(3)


def test_what_an_inner_gated_call_says_is_not_taken_for_the_outer_ones(fake):
    @gated
    def inner():
        raise NotDone

    outer = gated(lambda: inner(), tool="outer", as_text=True)
    with pytest.raises(NotDone):
        outer()
    fake.reject("inner")
    with pytest.raises(Rejected):
        outer()
    assert [request.status for request in fake.requests] == ["unknown", "failed", "unknown", "rejected"]


def circle():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ({"a": [Till()]}, r"arguments\.value\.a\[0\]: JSON can't carry a value of type Till"),
        (float("nan"), "can't carry nan"),
        (Decimal("Infinity"), "can't carry Infinity"),
        ("\ud800", "lone surrogate"),
        (b"\xff", "bytes that aren't UTF-8"),
        (iter([1]), "an iterator"),
        ({1: "a", "1": "b"}, "keys are the same"),
        (circle(), "holds itself"),
        (SecretStr("hunter2"), "no schema marks it"),
    ],
    ids=range(9),
)
def test_arguments_that_json_cannot_carry_are_refused_before_anything_is_filed(fake, value, cause):
    with pytest.raises(InvalidCall, match=cause):
        gated(lambda value: None, tool="store")(value)
    assert not fake.requests


def test_a_wrong_argument_or_type_is_named_without_its_value(fake):
    def count(till: Till): ...

    def lost(thing: Nowhere): ...  # noqa: F821

    with pytest.raises(InvalidCall, match=r"arguments\.at: Input should be a valid datetime") as caught:
        gated(ship)([], "hunter2")
    assert "hunter2" not in str(caught.value)
    with pytest.raises(InvalidCall, match=r"can't carry till.*exclude"):
        gated(count)(Till())
    with pytest.raises(InvalidCall, match=r"type of thing can't be found.*Nowhere"):
        gated(lost)(1)
    with pytest.raises(TypeError, match="missing a required argument: 'at'"):
        gated(ship)([])


def test_what_cannot_be_gated_is_refused_at_once():
    def rows():
        yield

    async def stream():
        yield

    for function in (rows, stream, contextlib.contextmanager(rows)):
        with pytest.raises(InvalidCall, match="A generator"):
            gated(function)
    for terms, cause in [({"exclude": ["tilt"]}, "no parameter named tilt"), ({"key": "1"}, "must be a function")]:
        with pytest.raises(InvalidCall, match=cause):
            gated(ship, **terms)
    with pytest.raises(InvalidCall, match="no name"):
        gated(lambda: None)


def test_a_key_that_ignores_an_argument_cannot_pass_one_call_for_another(fake):
    pay = gated(lambda amount: amount, tool="pay", key=lambda amount: "only")
    assert pay(1) == 1
    with pytest.raises(ApiError, match="another body"):
        pay(2)


@gated
def tag(orders: Iterable[int], labels: Annotated[dict[str, Iterable[str]], Field(max_length=3)] | None = None):
    return orders, labels


@pytest.mark.parametrize("make", [list, tuple, set, iter, lambda items: dict.fromkeys(items).keys()])
def test_an_iterable_is_read_into_the_list_that_the_reviewer_sees(fake, make):
    fake.approve()
    assert tag(make([1, 2]), {"new": make(["a", "b"])}) == ([1, 2], {"new": ["a", "b"]})
    assert fake.requests[0].arguments == {"orders": [1, 2], "labels": {"new": ["a", "b"]}}


def test_an_iterable_can_be_edited(fake):
    fake.approve(edit={"orders": [3]})
    assert tag(iter([1, 2])) == ([3], None)


@pytest.mark.parametrize(("orders", "cause"), [(itertools.count(), "over 1,000,000 items"), (["x"], r"orders\[0\]")])
def test_an_iterable_that_never_ends_or_does_not_fit_is_refused(fake, orders, cause):
    with pytest.raises(InvalidCall, match=cause):
        tag(orders)
    assert fake.requests == []


@dataclass
class Basket:
    count: int
    total: int = field(init=False)
    receipt: str = field(init=False, compare=False, repr=False)

    def __post_init__(self):
        self.total = self.count * 10


@gated
def pay(basket: Basket):
    return basket.total


def test_a_field_that_a_dataclass_sets_itself_is_shown_and_fits_the_schema(fake):
    fake.approve()
    basket = Basket(2)
    basket.total = 999
    assert pay(basket) == 999
    [request] = fake.requests
    assert request.arguments == {"basket": {"count": 2, "total": 999}}
    jsonschema.validate(request.arguments, request.document["parameters"])


def test_an_edit_must_agree_with_what_a_dataclass_works_out(fake):
    fake.approve(edit={"basket": {"count": 1, "total": 10}})
    assert pay(Basket(2)) == 10
    fake.approve(edit={"basket": {"count": 1, "total": 20}})
    with pytest.raises(NotDone, match="would change the value of basket"):
        pay(Basket(2))
