// The list of classes: the model's own, and drafts that have no example yet.
import { onWinner } from "./answer.js";
import { Card } from "./card.js";
import { byId, counted } from "./dom.js";
import { change, model, onChange } from "./model.js";
import { ask, attempt } from "./notices.js";
import { onSource } from "./stage.js";

const cards = new Map();
let winner;

const tidied = (name) => name.replace(/^[\s\u200b]+|[\s\u200b]+$/g, "").normalize("NFC");

function cardFor(name) {
  if (!cards.has(name)) cards.set(name, new Card(name, { replace }));
  return cards.get(name);
}

function draw() {
  const held = new Map(model.classes.map((lessons) => [lessons.name, lessons]));
  for (const name of held.keys()) cardFor(name);
  for (const [name, card] of cards) {
    const lessons = held.get(name);
    if (!lessons && !card.isDraft) {
      card.element.remove();
      cards.delete(name);
      continue;
    }
    const untouched = lessons?.base && !lessons.examples.length && !lessons.summed && !card.isDraft;
    const list = byId(untouched ? "base-classes" : "classes");
    if (card.element.parentNode !== list) list.append(card.element);
    card.draw(lessons);
  }
  const base = byId("base-classes").children.length;
  byId("base").hidden = !base;
  byId("base").firstChild.textContent = `${counted(base, "class")} from training`;
  byId("no-classes").hidden = cards.size > 1;
  const kept = model.classes.reduce((sum, lessons) => sum + lessons.kept.length, 0);
  Object.assign(byId("forget-kept"), { textContent: `Remove ${counted(kept, "kept sample")}`, hidden: !kept });
}

function draft(typed) {
  const card = cardFor(tidied(typed));
  card.isDraft = !card.lessons || card.element.parentNode === byId("base-classes");
  draw();
  return card;
}

// The card has gone, or lives on under another name, before the element `next`.
function replace(card, typed = "", next = null) {
  card.isDraft = false;
  if (!tidied(typed)) return [draw(), byId("new-name").focus()];
  const successor = draft(typed);
  if (next?.parentNode === successor.element.parentNode) next.before(successor.element);
  successor.focus();
}

byId("new-class").onsubmit = (event) => {
  event.preventDefault();
  if (tidied(byId("new-name").value)) draft(byId("new-name").value).focus();
  event.target.reset();
};

byId("forget-kept").onclick = () => attempt("Not removed", async () => {
  const text = "The classes stay as they are, but rebase and update can no longer use these samples.";
  if (await ask({ title: "Remove the kept samples?", text, confirm: "Remove" })) await change("forget-kept");
});

onChange(draw);
onSource(draw);
onWinner((name) => {
  if (winner === cards.get(name)) return;
  winner?.element.classList.remove("winning");
  winner = cards.get(name);
  winner?.element.classList.add("winning");
});
