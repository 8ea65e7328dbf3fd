// Short notes on what became of a decision. A problem stays until it is dismissed.

import { byId, element } from "./dom.js";

const SHOWN_MS = 2500;

export class Toast {
  #element = byId("toasts").appendChild(element("div", { className: "toast" }));

  /** Each action is a label and a function, or a label and an address. */
  say(text, ...actions) {
    const controls = actions.map(([label, action]) =>
      typeof action === "string"
        ? element("a", { className: "button", href: action }, label)
        : element("button", { type: "button", onclick: action }, label),
    );
    this.#element.classList.remove("problem");
    this.#element.replaceChildren(element("span", { title: text }, text), ...controls);
    return this;
  }

  done(text) {
    this.say(text);
    setTimeout(() => this.close(), SHOWN_MS);
  }

  problem(text, ...actions) {
    this.say(text, ...actions);
    this.#element.classList.add("problem");
  }

  get dismissal() {
    return [gettext("Dismiss"), () => this.close()];
  }

  close() {
    this.#element.remove();
  }
}

export function complain(error) {
  const toast = new Toast();
  toast.problem(error.message, toast.dismissal);
}
