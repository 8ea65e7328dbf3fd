"""Lets through one SELECT, by DuckDB's own parser, and finds the tables that it names."""

import json
from collections.abc import Iterator
from typing import Any

import duckdb

from agents.tables.engine import Connection
from approvals.errors import InvalidInput

# Others reach files, change settings, or run SQL from a string.
_TABLE_FUNCTIONS = ("generate_series", "range", "unnest")
_ONLY_SELECT = "The query must be one SELECT statement: the tables are read-only."


def tables_named(database: Connection, sql: str) -> set[str]:
    statements = database.extract_statements(sql)
    if len(statements) > 1 and "pivot" in sql.lower():  # DuckDB would first create a type for its values
        raise InvalidInput(f"{_ONLY_SELECT} A PIVOT must list its values with IN.")
    if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
        raise InvalidInput(_ONLY_SELECT)
    [(text,)] = database.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()
    try:
        tree = json.loads(text)
    except RecursionError:
        raise InvalidInput("The query is nested too deeply.") from None
    if tree["error"]:
        raise InvalidInput(_ONLY_SELECT)
    names = set()
    for node in _nodes(tree):
        if node.get("type") == "BASE_TABLE":
            names.add(node["table_name"].lower())
        elif node.get("type") == "SHOW_REF" and not node.get("query"):
            raise InvalidInput("SHOW isn't available. Describe the tables to see their names.")
        elif (
            node.get("type") == "TABLE_FUNCTION" and (name := node["function"]["function_name"]) not in _TABLE_FUNCTIONS
        ):
            raise InvalidInput(f"{name}() isn't available. Select from a table by its name: customer for customer.csv.")
    return names


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict):
            yield node
            waiting.extend(node.values())
        elif isinstance(node, list):
            waiting.extend(node)
