// Every page: times in the viewer's zone, and a region that is fetched again when its socket says so.

import { listen } from "./socket.js";

function localiseTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
}

let loading = false;
let stale = false;

async function refresh(region) {
  stale = true;
  if (loading) return;
  loading = true;
  try {
    while (stale) {
      stale = false;
      const html = await (await fetch(location.href)).text();
      const fresh = new DOMParser().parseFromString(html, "text/html").getElementById(region.id);
      if (!fresh) return;
      localiseTimes(fresh);
      region.replaceChildren(...fresh.childNodes);
    }
  } finally {
    loading = false;
  }
}

localiseTimes(document);
const region = document.getElementById("live");
if (region) listen(() => region.dataset.socket, () => refresh(region));
