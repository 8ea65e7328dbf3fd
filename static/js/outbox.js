// A decision waits here for three seconds, so that it can be undone. It is never dropped without a word:
// leaving the page sends it at once, and a note in storage lets the next page check that it arrived.

import { shelf } from "./dom.js";
import { get, post, Refused } from "./http.js";
import { Toast } from "./toasts.js";

const HOLD_MS = 3000;
const KEEPALIVE_BYTES = 60_000; // browsers send no more than 64 KiB on behalf of a page that has closed
const ABANDONED_MS = 30_000;

const jobs = new Set();
const notes = shelf("localStorage", "unconfirmed");

/**
 * A decision has `requests` (ids and titles), an `address` and `fields` to post, the words `doing` and `done`, and
 * callbacks: `onUndone`, `onRefused`, and `onSent`, which gets the answer and may return an action for the toast.
 */
export function hold(decision) {
  const job = { ...decision, key: `${Date.now()}-${Math.random()}`, state: "held", toast: new Toast() };
  job.size = new URLSearchParams(job.fields).toString().length;
  job.timer = setTimeout(() => send(job), HOLD_MS);
  job.toast.say(job.doing, [gettext("Undo"), () => undo(job)]);
  jobs.add(job);
  note(job.key, { requests: job.requests, at: Date.now() });
}

export const heldIds = () => [...jobs].flatMap((job) => job.requests.map(({ id }) => id));

export function undo(job = [...jobs].findLast(({ state }) => state === "held")) {
  if (job?.state !== "held") return;
  clearTimeout(job.timer);
  finish(job);
  job.toast.done(gettext("Undone. Nothing was sent."));
  job.onUndone();
}

async function send(job) {
  clearTimeout(job.timer);
  const isRetry = job.state === "failed";
  job.state = "sending";
  job.toast.say(job.doing);
  try {
    const answer = await post(job.address, job.fields, { keepalive: job.size < KEEPALIVE_BYTES });
    finish(job);
    const { text = job.done, isProblem = false, action } = job.onSent(answer) ?? {};
    if (isProblem) job.toast.problem(text, action, job.toast.dismissal);
    else if (action) setTimeout((toast) => toast.close(), 8000, job.toast.say(text, action));
    else job.toast.done(text);
  } catch (error) {
    const titles = job.requests.map(({ title }) => title).join("; ");
    if (error instanceof Refused) {
      finish(job);
      // An earlier try may have arrived though its answer didn't.
      if (isRetry && error.problem.decided_by === document.body.dataset.user) job.toast.done(error.message);
      else
        job.toast.problem(
          `${titles}: ${gettext("Your decision was not taken.")} ${error.message}`,
          ...opening(job),
          job.toast.dismissal,
        );
      job.onRefused();
    } else {
      job.state = "failed";
      const giveUp = () => [finish(job), job.toast.close(), job.onRefused()];
      const text = `${titles}: ${gettext("Your decision may not have arrived.")} ${error.message}`;
      job.toast.problem(text, [gettext("Retry"), () => send(job)], [gettext("Give up"), giveUp]);
    }
  }
}

const opening = ({ requests }) => (requests.length === 1 ? [[gettext("Open"), `/requests/${requests[0].id}`]] : []);

function finish(job) {
  jobs.delete(job);
  job.state = "finished";
  note(job.key, null);
}

function note(key, value) {
  const { [key]: _, ...others } = notes.get() ?? {};
  return notes.set(value ? { ...others, [key]: value } : others);
}

function sendHeld() {
  for (const job of jobs) if (job.state === "held") send(job);
}

/** Tells of the decisions that an earlier page didn't hear back about. */
export async function reportLeftovers() {
  for (const [key, { requests, at, left }] of Object.entries(notes.get() ?? {})) {
    if (!left && Date.now() - at < ABANDONED_MS) {
      setTimeout(reportLeftovers, ABANDONED_MS); // another tab may still be holding it
      continue;
    }
    if ([...jobs].some((job) => job.key === key)) continue;
    try {
      await new Promise((resolve) => setTimeout(resolve, 1000)); // it may still be on its way
      const standings = await Promise.all(
        requests.map(({ id, route }) => get(`/desk/${id}/standing?of=${route ?? ""}`)),
      );
      standings.forEach(({ is_mine, detail }, index) => {
        const [toast, { id, title }] = [new Toast(), requests[index]];
        if (is_mine) return toast.done(`${gettext("Your decision arrived:")} ${title}`);
        const text = `${title}: ${gettext("Your decision was not taken.")} ${detail}`;
        toast.problem(text, [gettext("Open"), `/requests/${id}`], toast.dismissal);
      });
      note(key, null);
    } catch (error) {
      if (error instanceof Refused && error.problem.status !== 401) note(key, null); // otherwise, a later page asks again
    }
  }
}

// A phone may end a hidden page without warning.
document.addEventListener("visibilitychange", () => document.hidden && sendHeld());
addEventListener("pagehide", () => {
  sendHeld();
  for (const job of jobs) note(job.key, { requests: job.requests, at: Date.now(), left: true });
});
addEventListener("beforeunload", (event) => {
  const size = [...jobs].reduce((sum, job) => sum + job.size, 0);
  const isStuck = [...jobs].some(({ state }) => state === "failed");
  if (jobs.size && (isStuck || size >= KEEPALIVE_BYTES || !navigator.onLine)) event.preventDefault();
});
// Signing out ends the session that a held decision needs, so it waits for them.
document.querySelector(".menu form")?.addEventListener("submit", async (event) => {
  const held = [...jobs].filter(({ state }) => state === "held");
  if (!held.length) return;
  event.preventDefault();
  await Promise.all(held.map(send));
  if (!document.querySelector(".toast.problem")) event.target.submit();
});
