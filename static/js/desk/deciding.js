// Deciding the open request, and moving on.

import { byId, element } from "../dom.js";
import { post } from "../http.js";
import { heldIds, hold } from "../outbox.js";
import { complain } from "../toasts.js";
import { ask, askReason } from "./dialogs.js";
import * as editor from "./editor.js";
import * as list from "./list.js";
import * as pane from "./pane.js";

/** Requests that this reviewer opened and left undecided. Next offers them last. */
export const passed = new Set();

const note = () => byId("note").value.trim();
const titleOf = (open) =>
  list.rowOf(open.dataset.id) ? list.titleOf(list.rowOf(open.dataset.id)) : byId("detail-title").textContent;

export async function approve({ edited = false } = {}) {
  const open = pane.decidable();
  if (open?.dataset.status !== "pending" || !byId("note")) return;
  if (open.dataset.kind === "question") return byId("note").focus();
  if (editor.isEditing() && !edited) return editor.begin(); // never the old arguments, while an edit is on the screen
  if (!byId("note").reportValidity()) return;
  // `seen` is read now: a message that arrives behind the confirmation hasn't been read.
  const fields = {
    decision: "approve",
    seen: open.dataset.seq,
    comment: note(),
    ...(edited && { arguments: editor.editedArguments() }),
  };
  if (open.dataset.risk === "high") {
    const what = [element("p", {}, element("code", { className: "tool" }, open.querySelector(".tool").textContent))];
    what.push(...copies(byId(edited ? "review" : "arguments")));
    if (!(await ask("confirm", { heading: gettext("Approve this high-risk action?"), what }))) return;
    fields.confirmed = "yes";
  }
  if (edited)
    submit(open, "decision", fields, gettext("Approving your edit of: %s"), gettext("Approved your edit of: %s"));
  else submit(open, "decision", fields, gettext("Approving: %s"), gettext("Approved: %s"));
}

const copies = (part) =>
  [...part.children].filter((child) => !child.matches("input, .buttons")).map((child) => child.cloneNode(true));

export async function reject() {
  const open = pane.decidable();
  if (open?.dataset.status !== "pending" || !byId("note")) return;
  const isQuestion = open.dataset.kind === "question";
  const isRequired = !isQuestion && byId("note").required;
  const comment = await askReason(element("bdi", {}, titleOf(open)), isQuestion ? "" : note(), isRequired);
  if (comment !== null)
    submit(open, "decision", { decision: "reject", comment }, gettext("Rejecting: %s"), gettext("Rejected: %s"));
}

export function answer(text = note()) {
  const open = pane.decidable();
  if (open && text)
    submit(open, "decision", { decision: "answer", answer: text }, gettext("Answering: %s"), gettext("Answered: %s"));
}

export async function handOver() {
  const open = pane.decidable();
  if (!open || !byId("colleagues")) return;
  byId("handover-note").value = "";
  const slots = { what: element("bdi", {}, titleOf(open)), colleagues: byId("colleagues").content.cloneNode(true) };
  if (!(await ask("handover", slots))) return;
  const fields = { to: byId("handover-to").value, note: byId("handover-note").value };
  submit(open, "handover", fields, gettext("Handing over: %s"), gettext("Handed over: %s"));
}

export function resolve(outcome) {
  const open = pane.decidable();
  if (open) submit(open, "resolution", { outcome, comment: note() }, gettext("Settling: %s"), gettext("Settled: %s"));
}

function submit(open, route, fields, doing, done) {
  const { id, revision } = open.dataset;
  const title = titleOf(open);
  hold({
    requests: [{ id, title, route }],
    address: `/desk/${id}/${route}`,
    fields: { seen: open.dataset.seq, ...fields, revision },
    doing: interpolate(doing, [title]),
    done: interpolate(done, [title]),
    onUndone: () => pane.open(id).catch(complain),
    onRefused: () => [list.decorate(), pane.showControls()],
    onSent({ status }) {
      editor.forgetDraft({ id, revision });
      pane.noteShelf(id).set(null);
      if (status !== "pending" || byId("list").dataset.view === "mine") list.rowOf(id)?.classList.add("gone");
      list.decorate();
      if (status === "pending" && route === "decision")
        return { text: interpolate(gettext("Your approval is in, and it needs more: %s"), [title]) };
    },
  });
  list.selection.delete(id);
  moveOn(route === "resolution").catch(complain);
}

async function moveOn(isSettling) {
  const following =
    isSettling && list.rows().find((row) => row.dataset.status === "unknown" && !heldIds().includes(row.dataset.id));
  await (following ? pane.open(following.dataset.id) : next());
}

/** Reserves and opens the most urgent request that nobody else is reading. */
export async function next() {
  const leaving = pane.detail()?.dataset.id;
  if (leaving) passed.add(leaving);
  const opening = pane.freeze();
  list.decorate();
  const fields = [...heldIds().map((id) => ["held", id]), ...[...passed].slice(-300).map((id) => ["passed", id])];
  try {
    const { id, all_reserved } = await post(`/desk/next?${list.query()}`, fields);
    if (!pane.isLatest(opening)) return;
    if (passed.has(id)) passed.clear(); // it has come round to the start
    if (id) await pane.open(id, { push: !leaving });
    else
      pane.close(
        all_reserved
          ? gettext("Other reviewers are reading all the rest.")
          : gettext("Nothing more is waiting for you."),
      );
    await list.refresh();
    list.markOpen(pane.detail()?.dataset.id);
  } catch (error) {
    if (pane.isLatest(opening)) pane.close();
    throw error;
  }
}
