import pytest

from tests.release.schemas import described
from tests.release.surface import broken, recorded, surface, unrecorded


def test_nothing_public_is_removed_or_changed_and_no_released_migration_is_edited():
    if lost := recorded() - surface():
        pytest.fail(broken(lost), pytrace=False)


def test_whatever_becomes_public_is_recorded():
    if new := surface() - recorded():
        pytest.fail(unrecorded(new), pytrace=False)


@pytest.mark.parametrize(
    ("change", "is_kept"),
    [
        ({"properties": {"risk": {"enum": ["low"], "default": "low"}, "note": {}}}, True),
        ({"properties": {"risk": {"enum": ["low", "high"], "default": "low"}}}, True),
        ({"properties": {"risk": {"enum": ["low", "high"], "default": "high"}}}, False),
        ({"properties": {"danger": {"enum": ["low"], "default": "low"}}}, False),
        ({"required": ["risk"]}, False),
    ],
)
def test_a_line_is_lost_exactly_when_old_input_would_break(change, is_kept):
    old = {"type": "object", "properties": {"risk": {"enum": ["low"], "default": "low"}}}
    before, after = (set(described("body", schema, {}, is_input=True)) for schema in (old, old | change))
    assert (before <= after) == is_kept
