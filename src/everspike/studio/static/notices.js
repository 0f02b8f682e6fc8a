// Messages at the foot of the page, and questions.
import { byId, make } from "./dom.js";

const MOST_SHOWN = 3;
const SECONDS = 6;

function show(text, properties) {
  const close = make("button", { className: "plain", ariaLabel: "Dismiss" }, "✕");
  const notice = make("div", { className: "spread", ...properties }, make("p", {}, text), close);
  close.onclick = () => notice.remove();
  byId("notices").append(notice);
  if (byId("notices").children.length > MOST_SHOWN) byId("notices").firstChild.remove();
  return notice;
}

export function inform(text) {
  const notice = show(text);
  setTimeout(() => notice.remove(), 1000 * SECONDS);
}

// Runs what the user asked for. Its error stays until it is dismissed, or they try something else.
export async function attempt(failure, action) {
  for (const old of byId("notices").querySelectorAll("[role=alert]")) old.remove();
  try {
    await action();
  } catch (error) {
    show(`${failure}: ${error.message}`, { role: "alert" });
  }
}

// Resolves to null if it is cancelled, and else to the edited `value`, or true without one.
export function ask({ title, text = "", confirm, value = null }) {
  const [dialog, input] = [byId("dialog"), byId("dialog-input")];
  byId("dialog-title").textContent = title;
  byId("dialog-text").textContent = text;
  byId("dialog-confirm").textContent = confirm;
  input.hidden = input.disabled = value === null;
  input.value = value ?? "";
  dialog.showModal();
  input.select();
  return new Promise((resolve) => {
    const end = (answer) => (event) => {
      event.preventDefault();
      dialog.close();
      resolve(answer());
    };
    dialog.onsubmit = end(() => value === null || input.value);
    dialog.oncancel = byId("dialog-cancel").onclick = end(() => null);
  });
}
