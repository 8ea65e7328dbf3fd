// Building and finding elements. Text only ever goes in as text.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** For HTML that our own server rendered and escaped. */
export function parsed(html) {
  return element("template", { innerHTML: html }).content;
}

/** A browser may refuse storage, or have no room left. The page then works without remembering. */
export function shelf(storageName, name) {
  const key = `sayso:${document.body.dataset.user}:${name}`;
  return {
    get() {
      try {
        return JSON.parse(window[storageName].getItem(key));
      } catch {
        return null;
      }
    },
    set(value) {
      try {
        if (value === null) window[storageName].removeItem(key);
        else window[storageName].setItem(key, JSON.stringify(value));
        return true;
      } catch {
        return false;
      }
    },
  };
}
