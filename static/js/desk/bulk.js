// Deciding the selected requests together.

import { element } from "../dom.js";
import { get } from "../http.js";
import { hold } from "../outbox.js";
import { next } from "./deciding.js";
import { ask, askReason } from "./dialogs.js";
import { hasDraft } from "./editor.js";
import * as list from "./list.js";
import * as pane from "./pane.js";

const MOST = 100; // what the server takes at once

function whyLeftOut(request, decision, position) {
  if (position >= MOST) return gettext("left out, because too many are selected");
  if (request.risk === "high") return gettext("left out, because it is high risk");
  if (decision === "reject") return "";
  if (request.kind !== "action") return gettext("left out, because it needs an answer");
  return hasDraft(request) ? gettext("left out, because you have begun to edit it") : "";
}

export async function decideSelected(decision) {
  const selected = [...list.selection.values()];
  const causes = selected.map((request, position) => whyLeftOut(request, decision, position));
  const chosen = selected.filter((_, position) => !causes[position]);
  const leftOut = selected.flatMap(({ title }, position) => (causes[position] ? [line(title, causes[position])] : []));
  if (!chosen.length) return ask("outcomes", { what: element("ul", {}, ...leftOut) });
  const calls = await get(`/desk/calls?${new URLSearchParams(chosen.map(({ id }) => ["id", id]))}`);
  if (document.querySelector("dialog[open]")) return; // the key was pressed twice
  const lines = chosen.map(({ id, title, revision }) =>
    line(title, interpolate(gettext("revision %s"), [revision]), element("pre", {}, calls[id])),
  );
  const what = element("ul", {}, ...lines, ...leftOut);
  const counted = (text) => interpolate(text, [chosen.length]);
  let comment = "";
  if (decision === "reject") comment = await askReason(what);
  else if (
    !(await ask("confirm", {
      heading: counted(ngettext("Approve %s request?", "Approve %s requests?", chosen.length)),
      what,
    }))
  )
    return;
  if (comment === null) return;
  hold({
    requests: chosen.map(({ id, title }) => ({ id, title })),
    address: "/desk/bulk",
    fields: [
      ["decision", decision],
      ["comment", comment],
      ...chosen.map(({ id, revision }) => ["request", `${id}:${revision}`]),
    ],
    doing: counted(
      decision === "reject"
        ? ngettext("Rejecting %s request", "Rejecting %s requests", chosen.length)
        : ngettext("Approving %s request", "Approving %s requests", chosen.length),
    ),
    onUndone() {
      for (const request of selected) list.selection.set(request.id, request);
      list.decorate();
    },
    onRefused: list.decorate,
    onSent({ outcomes }) {
      list.decorate();
      const report = element(
        "ul",
        {},
        ...outcomes.map(({ detail }, index) => line(chosen[index].title, detail)),
        ...leftOut,
      );
      const done = outcomes.filter((outcome) => outcome.done).length;
      const text = interpolate(gettext("Decided %s of %s."), [done, selected.length]);
      return {
        text,
        isProblem: done < selected.length,
        action: [gettext("Details"), () => ask("outcomes", { what: report })],
      };
    },
  });
  list.clearSelection();
  if (chosen.some(({ id }) => id === pane.detail()?.dataset.id)) await next();
}

const line = (title, remark, ...more) =>
  element("li", {}, element("bdi", {}, title), " ", element("span", { className: "hint" }, `(${remark})`), ...more);
