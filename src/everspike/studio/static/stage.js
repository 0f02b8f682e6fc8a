// The choice of a source, and taking samples from it. A source has:
//   title, hint           words for its tab, and for beneath it
//   invitation            [text, button], if it waits to be turned on
//   action                [button, function], in place of "Turn off"
//   start(session)        shows itself and gives answers, until session.signal is aborted
//   examples, background  { label, take({ signal, progress }) }, which resolves to samples
import { withhold } from "./answer.js";
import camera from "./camera.js";
import { byId, make } from "./dom.js";
import files, { acceptDrops, tryFiles } from "./files.js";
import microphone from "./microphone.js";
import pad from "./pad.js";

const SOURCES = { camera, microphone, pad, files };

export let source;

const watchers = [];
let running = null;
let taking = null;

export const onSource = (watcher) => watchers.push(watcher);

function cover(text, button = "", failed = false) {
  byId("view").replaceChildren();
  byId("cover").hidden = false;
  byId("cover").classList.toggle("failed", failed);
  byId("cover-text").textContent = text;
  Object.assign(byId("turn-on"), { textContent: button, hidden: !button });
}

function turnOff() {
  taking?.cancel();
  running?.stopper.abort();
  running = null;
  withhold();
  byId("stage-action").hidden = !source.action;
  if (source.invitation) cover(...source.invitation);
}

// Resolves to whether the source runs.
function turnOn() {
  if (running) return running.started;
  const stopper = new AbortController();
  const whileRunning = (action) => (...given) => void (stopper.signal.aborted || action(...given));
  const session = {
    signal: stopper.signal,
    say: whileRunning(cover),
    show: whileRunning((...elements) => {
      if (document.activeElement === byId("turn-on")) queueMicrotask(() => byId("stage-action").focus());
      byId("view").replaceChildren(...elements);
      [byId("cover").hidden, byId("stage-action").hidden] = [true, false];
    }),
    fail: whileRunning((text) => {
      turnOff();
      cover(text, "Try again", true);
    }),
  };
  const started = (async () => source.start(session))().catch((error) => session.fail(error.message));
  running = { stopper, started: started.then(() => !stopper.signal.aborted) };
  return running.started;
}

function select(name) {
  source = SOURCES[name];
  turnOff();
  byId("sources").elements[name].checked = true;
  byId("hint").textContent = source.hint;
  const [label, action] = source.action ?? ["Turn off", () => [turnOff(), byId("turn-on").focus()]];
  Object.assign(byId("stage-action"), { textContent: label, onclick: action });
  if (!source.invitation) turnOn();
  for (const watcher of watchers) watcher();
}

// Takes samples in this `way`, and hands them to `use`. Meanwhile `button` is what stops it.
export async function record(button, way, use) {
  if (taking) return taking.button === button && taking.stopper.abort();
  if (button.ariaBusy) return;
  const stopper = new AbortController();
  let samples = [];
  let cancelled = false;
  const progress = (text) => {
    button.classList.add("recording");
    button.textContent = `Stop · ${text}`;
  };
  taking = { button, stopper, cancel: () => [(cancelled = true), stopper.abort()] };
  const label = button.textContent;
  try {
    if (await turnOn()) samples = await way.take({ signal: stopper.signal, progress });
  } finally {
    taking = null;
    button.classList.remove("recording");
    button.textContent = label;
    for (const watcher of watchers) watcher();
  }
  if (cancelled || !samples.length) return;
  button.ariaBusy = "true";
  await use(samples).finally(() => (button.ariaBusy = null));
}

export function offer(sensors) {
  const names = [...sensors, "files"];
  byId("sources").hidden = !sensors.length;
  for (const name of names) {
    const choice = make("input", { type: "radio", name: "source", id: name, onchange: () => select(name) });
    byId("sources").append(make("label", {}, choice, SOURCES[name].title));
  }
  byId("turn-on").onclick = turnOn;
  acceptDrops(byId("stage"), (dropped) => {
    select("files");
    tryFiles(dropped);
  });
  select(names[0]);
}
