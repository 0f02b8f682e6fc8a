// The page's view of the model file, which other tabs and commands also change.
import { byId, write } from "./dom.js";
import { inform } from "./notices.js";
import { pause } from "./pacing.js";
import { post, request } from "./server.js";

export let model = null;

const watchers = [];
let begin;
let asked = 0;
let answered = 0;

export const onChange = (watcher) => watchers.push(watcher);

async function refresh() {
  const turn = ++asked;
  let fault = "";
  try {
    const fresh = await (await request("model", { revision: model?.revision ?? "" })).json();
    if (turn < answered) return;
    answered = turn;
    if (fresh.revision) {
      if (model && fresh.identity !== model.identity) return location.reload();
      const isFirst = !model;
      model = fresh;
      if (isFirst) begin();
      for (const watcher of watchers) watcher();
    }
  } catch (error) {
    fault = error.message.replace(/^the /, "The ");
  }
  write(byId("trouble"), fault);
  byId("trouble").hidden = !fault;
}

// `first` runs once, when the model is known, and before any watcher.
export async function follow(first) {
  begin = first;
  for (;;) {
    if (!document.hidden || !model) await refresh();
    await pause(1);
  }
}

export function checkSize(samples) {
  const bytes = samples.reduce((sum, sample) => sum + sample.size, 0);
  const { limits } = model;
  if (bytes > limits.bytes || samples.length > limits.files) throw new Error(limits.words);
}

// `first` sees the reply before the page is redrawn.
export async function change(path, query, samples = [], first = () => {}) {
  checkSize(samples);
  write(byId("saved"), "Saving…");
  try {
    const reply = await post(path, query, samples);
    first(reply);
    for (const note of reply.notes) inform(note);
    await refresh();
    write(byId("saved"), "Saved");
    return reply;
  } catch (error) {
    write(byId("saved"), "");
    throw error;
  }
}
