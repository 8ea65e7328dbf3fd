// One key for each verb. They can be turned off, and a key that is held down acts once.

import { byId, shelf } from "../dom.js";

const MAY_REPEAT = new Set(["j", "k", "J", "K"]);
const turnedOff = shelf("localStorage", "keys-off");

export function bindKeys(commands) {
  const box = byId("use-keys");
  const show = () => document.body.classList.toggle("no-keys", !box.checked);
  box.checked = !turnedOff.get();
  box.onchange = () => [turnedOff.set(!box.checked), show()];
  show();

  let acted = null; // the key that last did something, until it is let go
  addEventListener("keydown", (event) => {
    // A dialog that has just closed keeps the focus until the next frame.
    const isGone = event.target.closest("dialog:not([open])");
    const isTyping = !isGone && event.target.matches("input:not([type=checkbox]), textarea, select");
    // A held key would go on into the box or the dialog that it has opened, and a held Enter would press what comes next.
    if (event.repeat && (event.code === acted || (event.key === "Enter" && !event.target.matches("textarea"))))
      return event.preventDefault();
    if (!event.repeat) acted = null;
    if (event.isComposing || event.metaKey || ((event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph")))
      return;
    if (document.querySelector("dialog[open]")) return;
    if (event.key === "Escape" && isTyping) return event.target.blur();
    const command = commands[event.key];
    if (isTyping || !command || !box.checked) return;
    event.preventDefault();
    if (event.repeat && !MAY_REPEAT.has(event.key)) return;
    if (!MAY_REPEAT.has(event.key)) acted = event.code;
    command();
  });
}
