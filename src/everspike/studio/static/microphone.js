// The microphone as a source. stage.js says what a source is.
import { open } from "./devices.js";
import { make } from "./dom.js";
import { hearing } from "./hearing.js";
import { inform } from "./notices.js";
import { pause } from "./pacing.js";
import { sound } from "./server.js";

// As a device will hear it, without the filters that a browser applies for calls.
const UNTREATED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const MUTE_CHUNKS = 30;
const BARS = 80;

const canvas = make("canvas", { className: "levels", width: 800, height: 600, role: "img", ariaLabel: "The sound level" });
const levels = Array(BARS).fill(0);
const recordings = new Set();
let rate;

function draw(chunk) {
  const half = chunk.length >> 1;
  for (const part of [chunk.subarray(0, half), chunk.subarray(half)]) {
    levels.shift();
    levels.push(Math.sqrt(part.reduce((peak, value) => Math.max(peak, Math.abs(value)), 0)));
  }
  const context = canvas.getContext("2d");
  const { width, height } = canvas;
  context.clearRect(0, 0, width, height);
  context.fillStyle = recordings.size ? "#ff9184" : "#4fd1bd";
  levels.forEach((level, index) => {
    const size = Math.max(4, 0.8 * height * Math.min(level, 1));
    context.fillRect((index * width) / BARS + 2, (height - size) / 2, width / BARS - 4, size);
  });
}

const recording = (mostSeconds) => async ({ signal, progress }) => {
  const chunks = [];
  recordings.add(chunks);
  for (let seconds = 0; seconds < mostSeconds && !signal.aborted; seconds++) {
    progress(`${seconds} s`);
    await pause(1, signal);
  }
  recordings.delete(chunks);
  return [sound(chunks, rate)];
};

async function start(session) {
  const stream = await open("microphone", { audio: UNTREATED }, session);
  const context = new AudioContext();
  session.signal.addEventListener("abort", () => context.close());
  await context.audioWorklet.addModule("static/microphone-tap.js");
  const options = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" };
  const tap = new AudioWorkletNode(context, "tap", options);
  context.createMediaStreamSource(stream).connect(tap);
  rate = context.sampleRate;
  const hear = hearing(rate, session.signal);
  let mute = 0;
  tap.port.onmessage = ({ data: chunk }) => {
    mute += chunk.some(Boolean) ? Infinity : 1;
    if (mute === MUTE_CHUNKS) inform("The microphone gives only silence. Is it muted?");
    for (const chunks of recordings) chunks.push(chunk);
    draw(chunk);
    hear(chunk);
  };
  session.show(canvas);
}

export default {
  title: "Microphone",
  invitation: ["Sound never leaves this computer.", "Turn on the microphone"],
  hint: "Record a word about five times, with a pause after each.",
  start,
  examples: { label: "Record", take: recording(60) },
  background: {
    label: "Record background",
    hint: "For a minute or more, talk about other things and make the room's usual noises.",
    query: { per_hour: 1 },
    take: recording(300),
  },
};
