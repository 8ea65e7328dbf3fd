from typing import Any

from django.core.management import CommandParser

from agents.actions.mcp import accept
from agents.mcp.offers import Offer, fetch_offers
from agents.models import McpServer
from approvals.actions.configure import named
from approvals.actors import operator_running
from approvals.errors import InvalidInput, Refusal
from approvals.text import with_markers
from sayso.management.base import SaysoCommand


class Command(SaysoCommand):
    help = "Shows what an MCP server offers, and accepts its tools."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        listing = actions.add_parser("list", help="Ask the server for its tools, and show what is new or changed.")
        listing.add_argument("server")
        accepting = actions.add_parser("accept", help="Accept tools exactly as list showed them, all or none.")
        accepting.add_argument("server")
        accepting.add_argument("labels", nargs="+", metavar="TOOL@DIGEST", help="As list prints it.")

    def handle(self, *args: Any, action: str, server: str, **options: Any) -> None:
        found = named(McpServer, server, "server")
        try:
            if action == "accept":
                accepted = accept(found, options["labels"], actor=operator_running("mcp"))
                lines = [f"{saved} tool {name}" for name, saved in accepted]
            else:
                lines = _listing(found, fetch_offers(found))
        except Refusal as refusal:  # it may quote the server
            raise InvalidInput(with_markers(refusal.detail)) from None
        self.stdout.write("\n".join(with_markers(line).replace("\n", "<U+000A>") for line in lines))


def _listing(server: McpServer, offers: list[Offer]) -> list[str]:
    lines = []
    for offer in offers:
        if offer.awaits_acceptance and offer.definition:
            lines += [f"{offer.state} {offer.label} (on the server: {offer.definition.name})", *offer.diff(), ""]
        else:
            lines.append(f"{offer.state} {offer.name}: {offer.problem}".removesuffix(": "))
    if labels := [offer.label for offer in offers if offer.awaits_acceptance]:
        return [
            *lines,
            "To accept them, or those that you leave in:",
            f"  sayso mcp accept {server} {' '.join(labels)}",
        ]
    return [*lines, "Nothing is waiting to be accepted."]
