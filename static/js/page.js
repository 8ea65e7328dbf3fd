// Every page.

import { byId } from "./dom.js";
import { reportLeftovers } from "./outbox.js";
import { keepLive } from "./region.js";
import { keepTimes } from "./times.js";

if (byId("live")) keepLive(byId("live"));
keepTimes();
if (document.body.dataset.user) reportLeftovers();
