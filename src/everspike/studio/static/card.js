// One class, and everything that can be done to it.
import { byId, counted } from "./dom.js";
import { inOrder, remember, tile } from "./examples.js";
import { acceptDrops } from "./files.js";
import { change } from "./model.js";
import { ask, attempt, inform } from "./notices.js";
import { record, source } from "./stage.js";

const MOST_TILES = 18;

export class Card {
  element = byId("card").content.firstElementChild.cloneNode(true);
  // A draft stays on the page although the model lacks it: a class begins with its first example.
  isDraft = false;
  #showsAll = false;
  #drawn = "";

  // The `list` redraws the cards, and takes over when this one has gone or has a new name.
  constructor(name, list) {
    Object.assign(this, { name, list });
    this.element.ariaLabel = name;
    this.#part("h3").textContent = name;
    this.#part(".add").onclick = ({ target }) =>
      attempt("Nothing was learned", () => record(target, source.examples, (taken) => this.#learn(taken)));
    acceptDrops(this.element, (files) => attempt("Nothing was learned", () => this.#learn(files)));
    this.#part(".rename").onclick = () => attempt("Not renamed", () => this.#rename());
    this.#part(".forget").onclick = () => attempt("Not forgotten", () => this.#forget());
    this.#part(".undo").onclick = () => attempt("Not undone", async () => {
      await change("reset-feedback", { name });
      this.focus();
    });
    this.#part(".all").onclick = () => {
      this.#showsAll = !this.#showsAll;
      this.draw(this.lessons);
    };
  }

  #part = (selector) => this.element.querySelector(selector);

  focus() {
    this.#part(".add").focus();
  }

  // `lessons` is the class as the server describes it, or nothing for a draft.
  draw(lessons) {
    const add = this.#part(".add");
    if (!add.classList.contains("recording")) add.textContent = source.examples.label;
    this.lessons = lessons;
    if (this.#drawn === (this.#drawn = JSON.stringify([lessons, this.#showsAll]))) return;
    const { base = 0, summed = 0, examples = [], verdicts = 0 } = lessons ?? {};
    const counts = [
      examples.length && counted(examples.length, "example"),
      summed && `${summed.toLocaleString("en")} in a sum`,
      base && `${base.toLocaleString("en")} from training`,
    ];
    this.#part(".count").textContent = counts.filter(Boolean).join(", ") || "No examples yet";
    const digests = inOrder(examples).slice(this.#showsAll ? 0 : -MOST_TILES);
    const tiles = digests.map((digest, place) => tile(lessons, digest, () => this.#remove(digest, place)));
    this.#part(".examples").replaceChildren(...tiles);
    const more = this.#showsAll ? "Show fewer" : `Show all ${examples.length.toLocaleString("en")}`;
    Object.assign(this.#part(".all"), { textContent: more, hidden: examples.length <= MOST_TILES });
    Object.assign(this.#part(".undo"), { textContent: `Undo ${counted(verdicts, "verdict")}`, hidden: !verdicts });
  }

  async #learn(samples) {
    const query = { name: this.name, keep: byId("keep").checked };
    const { added, pictures } = await change("learn", query, samples, (reply) => {
      remember(reply.pictures);
      [this.isDraft, this.#drawn] = [false, ""];
    });
    this.draw(this.lessons);
    const repeats = Math.max(samples.length, pictures.length) - added;
    if (repeats) inform(`Skipped ${counted(repeats, "repeat")}.`);
  }

  #remove(example, place) {
    return attempt("Not removed", async () => {
      this.isDraft ||= this.lessons.examples.length === 1;
      await change("forget-example", { name: this.name, example });
      const left = this.element.querySelectorAll(".examples button");
      (left[Math.min(place, left.length - 1)] ?? this).focus();
    });
  }

  async #rename() {
    const typed = await ask({ title: `Rename “${this.name}”`, confirm: "Rename", value: this.name });
    if (typed === null) return;
    const next = this.element.nextSibling;
    if (this.lessons) await change("rename", { name: this.name, to: typed });
    this.list.replace(this, typed, next);
  }

  async #forget() {
    if (this.lessons) {
      const { base, summed, examples } = this.lessons;
      // A class from training loses its taught examples first, and only then can it go.
      const taughtOnly = base > 0 && summed + examples.length > 0;
      const [title, text] = taughtOnly
        ? [`Forget what “${this.name}” was taught?`, "What it has from training stays."]
        : [`Forget “${this.name}”?`, base ? "It comes from training, and cannot be taught back as it was." : "Its examples and verdicts go with it."];
      if (!(await ask({ title, text, confirm: "Forget" }))) return;
      await change("forget", { name: this.name, base: base > 0 && !taughtOnly, taught_only: taughtOnly });
    }
    this.list.replace(this);
  }
}
