// A part of a page that is fetched again when its socket says so.

import { byId, parsed } from "./dom.js";
import { get } from "./http.js";
import { listen } from "./socket.js";
import { localiseTimes } from "./times.js";

export function keepLive(region) {
  // What the server last sent for each child. One that hasn't changed is left alone, with what is open or selected in it.
  const sent = new WeakMap([...region.children].map((child) => [child, child.outerHTML]));
  let loading = false;
  let stale = false;
  let draft = "";

  function update(fresh) {
    const old = new Map([...region.children].map((child) => [sent.get(child), child]));
    const children = [...fresh.children].map((child) => {
      const html = child.outerHTML;
      const kept = old.get(html) ?? localiseTimes(child);
      old.delete(html);
      sent.set(kept, html);
      return kept;
    });
    for (const child of [...region.children]) if (!children.includes(child)) child.remove();
    children.forEach((child, index) => {
      if (region.children[index] !== child) region.insertBefore(child, region.children[index] ?? null);
    });
  }

  async function refresh() {
    stale = true;
    if (loading) return;
    loading = true;
    try {
      while (stale) {
        stale = false;
        update(parsed(await get(region.dataset.address)).getElementById(region.id));
        showDraft();
      }
    } finally {
      loading = false;
    }
  }

  function showDraft(text = draft) {
    draft = text;
    if (byId("draft")) byId("draft").textContent = text;
  }

  // A fetch that fails is made up for when the socket next connects.
  listen(
    () => region.dataset.socket,
    (event) => ("draft" in event ? showDraft(event.draft) : refresh().catch(() => {})),
    refresh,
  );
}
