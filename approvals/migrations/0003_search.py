"""The full-text index over decided requests. `approvals.search` has already split the words."""

from typing import Any

from django.db import migrations

_STATEMENTS = {
    "sqlite": """
        CREATE VIRTUAL TABLE approvals_search
        USING fts5(words, content = '', detail = none, columnsize = 0, tokenize = "ascii tokenchars '_'")
    """,
    "postgresql": """
        CREATE INDEX requests_by_words ON approvals_request
        USING gin (array_to_tsvector(string_to_array(btrim(words), ' '))) WHERE decided_seq IS NOT NULL
    """,
}


def _add_index(apps: Any, editor: Any) -> None:
    editor.execute(_STATEMENTS[editor.connection.vendor])


class Migration(migrations.Migration):
    dependencies = [("approvals", "0002_guards")]
    operations = [migrations.RunPython(_add_index)]
