// Files as a source, and as something to drop. stage.js says what a source is.
import { predict } from "./answer.js";
import { byId, make } from "./dom.js";
import { checkSize, model } from "./model.js";
import { attempt } from "./notices.js";

let session;

function choose(multiple) {
  const chooser = Object.assign(byId("chooser"), { multiple, value: "" });
  chooser.click();
  return new Promise((resolve) => {
    chooser.onchange = chooser.oncancel = () => resolve([...chooser.files]);
  });
}

export const tryFiles = (files) => attempt("No answer", async () => {
  if (files.length > 1) throw new Error("try one file at a time, or drop them on a class to teach it");
  if (!files.length) return;
  checkSize(files);
  const own = session;
  const picture = await predict(files[0], { pictured: true, strict: true });
  if (picture) own.show(make("img", { src: picture, alt: `${files[0].name}, as the model takes it` }));
});

export function acceptDrops(element, use) {
  element.ondragover = () => element.classList.add("dropping");
  element.ondragleave = () => element.classList.remove("dropping");
  element.ondrop = ({ dataTransfer }) => {
    element.classList.remove("dropping");
    if ([...dataTransfer.items].some((item) => item.webkitGetAsEntry()?.isDirectory)) {
      attempt("That is a folder", () => Promise.reject(new Error("open it, and drop its files")));
    } else if (dataTransfer.files.length) use([...dataTransfer.files]);
  };
}

// A file that misses its target must not take the page's place.
document.ondragover = document.ondrop = (event) => event.preventDefault();

export default {
  title: "Files",
  get hint() {
    return `Drop ${model.takes} on a class to teach it: up to ${model.limits.bytes / 1e6}\u00a0MB at once.`;
  },
  action: ["Try a file", async () => tryFiles(await choose(false))],
  start(given) {
    session = given;
    session.say("Drop a file here to try it.");
  },
  examples: { label: "Add files", take: () => choose(true) },
  background: {
    label: "Add background files",
    hint: "Choose or drop 20 or more samples of things that are in no class.",
    take: () => choose(true),
  },
};
