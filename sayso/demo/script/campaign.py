"""The customer campaign: describe the file, segment it in SQL, draft an email for each segment, and sum up."""

import re
from typing import Any

from sayso.demo.script.messages import Exchange, Message, call, calls, exchanges, json_in, say

_DRAFTS = {
    "top": ("A thank-you to our very best customers", "You are one of our very best customers. Thank you."),
    "loyal": ("Thank you for shopping with us", "Thank you for your recent orders. New things arrive each week."),
    "lapsed": ("It has been a while", "It has been a while since your last order, and we would be glad to see you."),
}


def next_message(messages: list[Message]) -> Message:
    done = exchanges(messages)
    if not done:
        return call("describe_tables", "I'll look at the file first.")
    tables = (json_in(done[0].result) or {}).get("tables", [])
    said = [text for table in tables for text in (table.get("error"), *table.get("notes", ())) if text]
    if not (segmented := next(filter(None, map(_segmented, tables)), None)):
        return say("\n".join(["I need a file with a column of email addresses and one of amounts spent.", *said]))
    if len(done) == 1:
        figures = "count(*) AS customers, sum(spent) AS total_spent, round(avg(spent), 2) AS average"
        query = f"{segmented}\nSELECT segment, {figures} FROM segmented GROUP BY segment ORDER BY average DESC"
        return call("sql", "The top fifth by spend are the high-value customers. I'll split them up.", query=query)
    if not (found := json_in(done[1].result)):
        return say(f"I couldn't segment the file. {done[1].result}")
    lines = [f"- {name}: {count:,} customers, who spent {total:,.2f}" for name, count, total, _ in found["rows"]]
    if len(done) == 2 and lines:
        drafts = [_draft(segmented, row[0]) for row in found["rows"]]
        return calls("mail_merge", "\n".join(["The segments, each with a draft:", *lines, "", *said]), drafts)
    outcomes = (f"{line}. {_outcome(each)}" for line, each in zip(lines, done[2:], strict=False))
    return say("\n".join([*outcomes, "", *said]).strip() or "The file has no customers.")


def _segmented(table: dict[str, Any]) -> str | None:
    """The start of a query, if the table has the columns for it."""

    def column(pattern: str) -> str | None:
        return next((f'"{c["name"]}"' for c in table.get("columns", ()) if re.search(pattern, c["name"])), None)

    email, spent = column("e_?mail"), column("spen[td]|revenue|value|amount|^total$")
    if not (email and spent):
        return None
    name, last = column("name") or "'customer'", column("last_(order|purchase)")
    lapsed = f"WHEN {last} < max({last}) OVER () - INTERVAL 180 DAY THEN 'lapsed' " if last else ""
    return (
        f"WITH segmented AS (\n  SELECT {name} AS name, {email} AS email, {spent} AS spent,\n"
        f"    CASE WHEN {spent} > high[2] THEN 'top' {lapsed}ELSE 'loyal' END AS segment\n"
        f'  FROM "{table["name"]}", (SELECT quantile_disc({spent}, [0.8, 0.95]) AS high FROM "{table["name"]}")\n'
        f"  WHERE {spent} > high[1])"
    )


def _draft(segmented: str, segment: str) -> dict[str, Any]:
    subject, news = _DRAFTS[segment]
    query = f"{segmented}\nSELECT email, name, spent FROM segmented WHERE segment = '{segment}' ORDER BY spent DESC"
    return {"subject": subject, "body": f"Hello {{name}},\n\n{news}\n\nThe shop", "query": query}


def _outcome(merge: Exchange) -> str:
    result = json_in(merge.result)
    return f"Sent to {result['sent']:,}." if result else merge.result
