import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.strategies.reading import read_critique, read_plan


@pytest.mark.parametrize(
    "reply",
    [
        '["a", "b"]',
        'Sure [1]! Here it is:\n```json\n{"subtasks": ["a", "b"]}\n```\nOr else ["c", "d", "e"].',
        '```{"tasks": [{"id": 1, "task": "a", "needs": []}, {"Description": "b"}]}```',
        'Not [] but {"plan": {"steps": ["a", " b "]}}, starting with ["a"].',
        '<think>["x", "y", "z"]</think>["a", "b"]',
        "{'subtasks': ['a', 'b',],}",
        "The plan:\r\n\r\n1. a\r\n   - detail\r\n2) b\r\nGood luck!",
        "**Step 1:** a\n**Step 2:** b",
        "- a\n- b",
        "- [ ] a\n- [x] b",
        'You rejected ["a", "refund 9", "b"]. The new plan: {"subtasks": ["a", "b"]}',
        '{"plan": "Two steps", "subtasks": ["a", "b"]}',
    ],
)
def test_a_plan_is_read_however_it_is_wrapped(reply):
    assert read_plan(reply) == ["a", "b"]


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I can't.",
        '{"subtasks": [{"task": "a", "tools": ["refund"]}, {"ta',
        '["a", 1]',
        '["a", " "]',
        '[{"x": 1}]',
        '["' * 10**5,
    ],
    ids=range(7),
)
def test_no_part_of_a_broken_plan_is_taken_for_the_whole(reply):
    assert read_plan(reply) is None


def test_an_object_loses_none_of_its_fields():
    assert read_plan('[{"title": "Refund", "description": "all", "order": 17}]') == ['Refund: all {"order": 17}']
    assert read_plan('{"subtasks": []} Because:\n1. It was refused.') == []


def test_a_critique_names_its_subtasks():
    assert read_critique('```json\n{"send_back": [{"subtask": "2", "feedback": "More."}]}\n```') == {2: "More."}
    assert [*map(read_critique, ['{"send_back": []}', "APPROVE", '{"send_back": [{"subtask": 1e999}]}'])] == [
        {},
        None,
        None,
    ]


words = st.text(st.characters(categories=["L", "N", "P"], exclude_characters="`<"), min_size=1)


@given(
    st.lists(words, min_size=1, max_size=5), st.sampled_from(["{}", "Plan:\n```\n{}\n```", "So: {} Done."]), st.text()
)
def test_any_list_is_read_back_and_no_text_raises(subtasks, wrapping, noise):
    assert read_plan(wrapping.format(json.dumps({"subtasks": subtasks}))) == subtasks
    assert isinstance(read_plan(f'[{{"{noise}'), list | None)
