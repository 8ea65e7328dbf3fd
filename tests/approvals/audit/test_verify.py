import copy
import hashlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from approvals.actions.checkpoint import checkpoint
from approvals.actors import SYSTEM
from approvals.audit import format as chain_format
from approvals.audit.chain import record
from approvals.audit.signing import public_key
from approvals.audit.verify import BrokenChain, read_jsonl, verify
from approvals.audit.vocabulary import Action
from approvals.models import AuditEntry
from approvals.sweep import checkpoint_if_due
from approvals.transactions import writing
from tests.support import cast
from tests.support.cast import exported_lines
from tests.support.databases import tamper


@pytest.fixture
def lines(database):
    cast.configure(users=cast.USERS[:3])
    request = cast.vote(cast.file({"note": "é\u2028\0"}), arguments={"note": "😀"}, comment="Fine.")
    checkpoint(actor=SYSTEM)
    cast.report(cast.take(request), "succeeded")
    return exported()


def exported():
    return [json.loads(line) for line in exported_lines()]


def check(lines, **options):
    return verify(lines, keys=[public_key()], **options)


def position_of(lines, action):
    return [line["action"] for line in lines].index(action)


@pytest.mark.both_databases
def test_an_export_verifies_and_ends_with_a_trailer_that_is_not_stored(lines):
    assert (check(lines).entries, check(lines).checkpoints) == (AuditEntry.objects.count(), 1)
    assert [line["action"] for line in lines[-2:]] == ["audit.exported", "audit.trailer"]


def test_the_format_is_the_one_that_the_manual_specifies(lines):
    def digest(salt, value):
        return hashlib.sha256(
            (salt + json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)).encode()
        ).hexdigest()

    header = "format log seq at actor actor_kind via action subject request revision run"
    header += " arguments_digest details_digest prev"
    prev = "0" * 64
    for seq, line in enumerate(lines, 1):
        assert set(line) == {*header.split(), "hash", "salt", "details"}
        assert (line["format"], line["seq"], line["prev"]) == (1, seq, prev)
        assert line["details_digest"] == digest(line["salt"], line["details"])
        assert line["hash"] == (prev := digest("", {name: line[name] for name in header.split()}))


def test_an_approval_is_bound_to_the_arguments_that_it_approved(lines):
    proposed, edited, approved = (lines[position_of(lines, f"request.{a}")] for a in ("proposed", "edited", "approved"))
    assert edited["details"]["arguments_json"] == '{"note":"😀"}'
    assert approved["arguments_digest"] == edited["arguments_digest"] != proposed["arguments_digest"]


def test_any_changed_value_is_caught_at_its_entry(lines):
    @given(
        st.integers(0, len(lines) - 1),
        st.sampled_from(chain_format.FIELDS),
        st.none() | st.integers() | st.text() | st.just({}),
    )
    def holds(position, field, value):
        forged = copy.deepcopy(lines)
        forged[position][field] = value
        if forged != lines:
            with pytest.raises(BrokenChain, match=f"^Entry {position + 1}:"):
                check(forged)

    holds()


def test_a_removed_or_reordered_entry_is_caught(lines):
    with pytest.raises(BrokenChain, match=r"^Entry 3: it is missing or out of order"):
        check(lines[:2] + lines[3:])
    with pytest.raises(BrokenChain, match=r"^Entry 3: it is missing or out of order"):
        check([*lines[:2], lines[3], lines[2], *lines[4:]])


def test_a_file_cut_anywhere_is_caught(lines):
    for length in range(len(lines)):
        with pytest.raises(BrokenChain, match="without its signed trailer"):
            check(lines[:length])


def rehashed(lines):
    prev = chain_format.GENESIS
    for line in lines:
        line["prev"] = prev
        line["hash"] = prev = chain_format.entry_hash(line)
    return lines


def test_a_checkpoint_cannot_pass_for_a_trailer(lines):
    cut = lines[: position_of(lines, "audit.checkpoint") + 1]
    cut[-1]["action"] = "audit.trailer"
    with pytest.raises(BrokenChain, match="signature is not valid"):
        check(rehashed(cut))


def test_a_chain_rewritten_without_the_key_is_caught(lines):
    lines[position_of(lines, "request.approved")]["actor"] = "eve"
    with pytest.raises(BrokenChain, match="signature is not valid"):
        check(rehashed(lines))


def test_another_servers_log_is_not_trusted(lines):
    with pytest.raises(BrokenChain, match="pass its --key"):
        verify(lines, keys=["ab" * 32])


@pytest.mark.parametrize(("users", "cause"), [(1, "the log ends earlier"), (8, "the log was rewritten")])
def test_a_kept_checkpoint_catches_even_the_holder_of_the_key(database, lines, users, cause):
    kept = [lines[position_of(lines, "audit.checkpoint")]]
    assert check(lines, kept=kept)
    database.reset()
    cast.configure(users=cast.USERS[:users])
    with pytest.raises(BrokenChain, match=cause):
        check(exported(), kept=kept)


@pytest.mark.both_databases
def test_details_may_be_missing_only_if_a_later_erasure_names_them(lines):
    AuditEntry.objects.filter(seq__in=[4, 5]).update(details="", salt="")
    with pytest.raises(BrokenChain, match=r"^Entry 4: its details are missing"):
        cast.verified()
    with writing("test"):
        record(Action.ERASED, actor=SYSTEM, details={"entries": [[4, 5]]})
    assert cast.verified().erased == 2


@pytest.mark.both_databases
@pytest.mark.parametrize(
    ("statement", "entry"),
    [
        ("UPDATE approvals_auditentry SET actor = 'eve' WHERE seq = 6", 6),
        ("UPDATE approvals_auditentry SET details = 'not json' WHERE seq = 2", 2),
        ("DELETE FROM approvals_auditentry WHERE seq > 7", 8),
    ],
)
def test_tampering_with_the_live_log_is_caught(lines, statement, entry):
    tamper(statement)
    with pytest.raises(BrokenChain, match=f"^Entry {entry}:"):
        cast.verified()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_verifies_however_it_was_saved(lines, tmp_path, encoding):
    path = tmp_path / "log.jsonl"
    path.write_text("".join(exported_lines()) + "\n", encoding=encoding, newline="\r\n")
    assert check(read_jsonl(path)).entries == len(lines)


@pytest.mark.parametrize(
    "damage", [lambda line: line[:50] + "\n", lambda line: '{"actor":"eve",' + line[1:], lambda line: "[]\n"]
)
def test_a_broken_line_is_named(lines, tmp_path, damage):
    text = list(exported_lines())
    (tmp_path / "log.jsonl").write_text("".join([*text[:2], damage(text[2]), *text[3:]]))
    with pytest.raises(BrokenChain, match=r"^Line 3 of log\.jsonl"):
        check(read_jsonl(tmp_path / "log.jsonl"))


def test_the_log_is_signed_within_an_hour_of_a_change_and_not_at_rest(people, later):
    def checkpoints():
        checkpoint_if_due()
        return cast.verified().checkpoints

    assert checkpoints() == 0
    later(hours=1)
    assert checkpoints() == 1
    later(days=1)
    assert checkpoints() == 1
