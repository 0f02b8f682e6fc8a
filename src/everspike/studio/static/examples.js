// The tiles of a class's examples. The model holds a picture only of those that it was asked to keep.
import { make } from "./dom.js";
import { address } from "./server.js";

// By digest, in the order in which this tab took them.
const pictures = new Map();

export function remember(taken) {
  for (const [digest, picture] of taken) {
    pictures.delete(digest);
    pictures.set(digest, picture);
  }
}

// The newest come last, as far as this tab knows.
export function inOrder(digests) {
  const held = new Set(digests);
  return [...digests.filter((each) => !pictures.has(each)), ...[...pictures.keys()].filter((each) => held.has(each))];
}

export function tile({ name, kept }, digest, remove) {
  const src = pictures.get(digest) ?? (kept.includes(digest) && address("kept", { name, example: digest }));
  const short = digest.slice(0, 4);
  const face = src
    ? make("img", { src, alt: "", draggable: false })
    : make("span", { title: "The model holds only this example's features, so it has no picture" }, short);
  return make("li", {}, face, make("button", { ariaLabel: `Remove example ${short}`, title: "Remove", onclick: remove }, "×"));
}
