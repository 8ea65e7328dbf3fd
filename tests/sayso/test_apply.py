import json

import pytest
from django.core.management import call_command

from agents.models import Assistant
from approvals.models import Rule, Tool, User
from tests.support.cast import configure, last_details
from tests.support.databases import contents
from tests.support.server import ROOT

pytestmark = pytest.mark.usefixtures("database")

EXAMPLE = (ROOT / "examples" / "shop.yaml").read_text()


@pytest.fixture
def apply(tmp_path, capsys):
    def run(text, name="sayso.yaml", **saved):
        (tmp_path / name).write_text(text, **saved)
        call_command("apply", tmp_path / name)
        return capsys.readouterr().out

    return run


@pytest.mark.both_databases
def test_the_example_applies_and_a_second_time_changes_nothing(apply):
    assert "created tool refund" in apply(EXAMPLE)
    before = contents()
    assert apply(EXAMPLE).startswith("0 changed")
    assert contents() == before
    assert (User.objects.get(username="ana").groups.get().name, Tool.objects.get(name="refund").risk) == (
        "finance",
        "high",
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
@pytest.mark.parametrize("name", ["a.yaml", "a.json"])
def test_a_file_reads_the_same_however_it_was_saved(apply, encoding, newline, name):
    rule = {"name": "café", "when": "true &&\ntrue", "then": "review"}
    text = "rules:\n- name: café\n  when: |-\n    true &&\n    true\n  then: review\n"
    apply(
        json.dumps({"rules": [rule]}, indent="\t") if name == "a.json" else text,
        name,
        encoding=encoding,
        newline=newline,
    )
    assert Rule.objects.values(*rule).get() == rule


def test_yaml_words_and_dates_stay_text(apply):
    apply("tools: [{name: t, kind: external, parameters: {properties: {a: {enum: [no, on, 2026-01-02]}}}}]")
    assert '["no","on","2026-01-02"]' in Tool.objects.get().parameters


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "must have one or more"),
        ("rule: []", "rule: unknown key (did you mean rules?)"),
        ("rules: {name: a}", "rules: it must be a list"),
        ("rules: [7]", "rules[0]: must be an object"),
        ("rules:\n\t- a", "Line 2, column 1"),
        ("rules: []\nrules: []", "Line 2, column 1: found duplicate key"),
        ('{"rules": [,]}', "line 1, column 12"),
        ("rules: !!python/object/apply:os.getcwd []", "Line 1"),
        ("rules: &a [*a]", "nested more than"),
        (BOMB, "more than 500,000 values"),
        ("models: [{input_price: .inf}]", "models[0].input_price: JSON can't carry"),
        ("rules: [{name: a, when: 'true', then: alow}]", "rules[0] (a): then: Input should be"),
        ("rules: [{name: a, when: 'tol == 1', then: deny}]", "rules[0] (a): when: line 1, column 1"),
        (
            "rules: [{name: a, when: 'true', then: allow, approvals: 2}]",
            "approvals: only a rule with `then: review`",
        ),
        ("rules: [{name: a, when: 'true', then: allow, limit: {max: 1}}]", "limit[0].window: Field required"),
        ("tools: [{name: a, kind: http, url: 'http://127.0.0.1/', facts: {a: {}}}]", "facts.a.url: Field req"),
        ("tools: [{name: a, kind: ftp}]", "kind: it must be one of"),
        ("tools: [{name: a, kind: http, url: 'http://{host}/'}]", "only in the path"),
        ("tools: [{name: a, kind: http, url: 'http://u:p@127.0.0.1/'}]", "name or a password"),
        ("tools: [{name: a, kind: http, url: 'http://127.0.0.1/', headers: {A: {evn: X}}}]", "did you mean env"),
        ("tools: [{name: ask_person, kind: external}]", "is built in"),
        ("users: [{username: a}, {username: a}]", "users[1] (a): this name is listed twice"),
        ("users: [{username: a}, {username: A}]", "differ only in case"),
        ("users: [{username: System}]", "Sayso itself"),
        ("users: [{username: a}]\nassistants: [{name: a, model: m}]", "assistants[0] (a): model: there is no model"),
        ("assistants: [{name: a, model: m, strategy: guess}]", "strategy"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_names_its_line_or_key_and_changes_nothing(apply, text, cause):
    before = contents()
    with pytest.raises(SystemExit) as stop:
        apply(text)
    assert cause in str(stop.value)
    assert "\n" not in str(stop.value)
    assert contents() == before


def test_a_legacy_encoding_is_named_and_not_guessed(apply):
    with pytest.raises(SystemExit, match="Line 2 is not UTF-8"):
        apply("rules:\n- {name: café, when: 'true', then: deny}", encoding="cp1252")


def test_a_change_is_versioned_and_recorded_with_before_and_after(apply):
    apply(EXAMPLE)
    apply(EXAMPLE.replace("max_steps: 40", "max_steps: 5"))
    assert [copy.max_steps for copy in Assistant.objects.get().versions.order_by("version")] == [40, 5]
    details = last_details("config.changed")
    assert (details["before"]["max_steps"], details["after"]["max_steps"]) == (40, 5)


def test_applying_again_does_not_turn_on_what_was_turned_off(apply):
    apply(EXAMPLE)
    configure(users=[{"username": "ana", "active": False}])
    apply(EXAMPLE)
    assert not User.objects.get(username="ana").is_active


@pytest.mark.parametrize("example", sorted((ROOT / "examples" / "providers").iterdir()), ids=lambda path: path.stem)
def test_each_providers_example_applies(apply, example):
    assert "created assistant helper" in apply(example.read_text())
