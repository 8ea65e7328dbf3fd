// What calls a reviewer back: the counts, the tab's title, and desktop notifications.

import { byId, parsed, shelf } from "../dom.js";

const plainTitle = document.title;
const wanted = shelf("localStorage", "notifications");
const announced = new Set();

export function showCounts(counts) {
  for (const tab of document.querySelectorAll(".tabs [data-view]")) {
    const count = counts[tab.dataset.view];
    if (count !== undefined) tab.querySelector(".count").textContent = count.toLocaleString();
  }
  const waiting = document.querySelector(".tabs [data-view=mine]") ? counts.mine + counts.unknown : 0;
  document.title = waiting ? `(${waiting}) ${plainTitle}` : plainTitle;
}

export function notify(event) {
  const fresh = event.rows.filter(({ id, mine }) => mine && !announced.has(id));
  for (const { id, mine } of event.rows) announced[mine ? "add" : "delete"](id);
  if (!fresh.length || !document.hidden || !isAllowed()) return;
  const heading = interpolate(ngettext("%s new request", "%s new requests", fresh.length), [fresh.length]);
  const body = parsed(fresh[0].html).querySelector(".row-title").textContent;
  // One tag, so that a burst, or a second tab, makes one notification.
  new Notification(heading, { body, tag: "sayso", renotify: true }).onclick = () => window.focus();
}

const isAllowed = () => Boolean(wanted.get()) && window.Notification?.permission === "granted";

const box = byId("use-notifications");
box.checked = isAllowed();
box.onchange = async () => {
  const asked = box.checked;
  wanted.set(asked);
  if (asked) await window.Notification?.requestPermission();
  box.checked = isAllowed();
  byId("notifications-blocked").hidden = box.checked || !asked;
};
