// Elements and words. Everything is set as text, never parsed as markup.

export const byId = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// A screen reader repeats a live region whenever it is written, even with the same words.
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function counted(number, noun) {
  const plural = noun.endsWith("s") ? "es" : "s";
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : plural}`;
}

export const percent = (share) => `${Math.round(100 * share)}%`;
