// The camera as a source. stage.js says what a source is.
import { predict } from "./answer.js";
import { open } from "./devices.js";
import { make } from "./dom.js";
import { model } from "./model.js";
import { newestOnly, pause } from "./pacing.js";
import { pixels } from "./server.js";

const LONGER_SIDE = 384;
const METER_SECONDS = 0.2;
// A camera's first frames are dark, and must not become examples.
const SETTLING_SECONDS = 0.7;

const video = make("video", { muted: true, playsInline: true, ariaLabel: "The camera's picture" });
const context = make("canvas").getContext("2d", { willReadFrequently: true });

function frame() {
  const { canvas } = context;
  const scale = LONGER_SIDE / Math.max(video.videoWidth, video.videoHeight);
  canvas.width = Math.round(video.videoWidth * scale);
  canvas.height = Math.round(video.videoHeight * scale);
  context.drawImage(video, 0, 0, canvas.width, canvas.height);
  return pixels(context);
}

const series = (count, seconds) => async ({ signal, progress }) => {
  const frames = [];
  while (frames.length < count && !signal.aborted) {
    frames.push(frame());
    progress(`${frames.length} of ${count}`);
    if (frames.length === count) break;
    await pause(seconds, signal);
    // The same frame again would count as a repeat.
    await Promise.race([new Promise((go) => video.requestVideoFrameCallback(go)), pause(1, signal)]);
  }
  return frames;
};

async function start(session) {
  video.srcObject = await open("camera", { video: true }, session);
  // As in a mirror for things, but not for symbols, which must stay legible.
  video.classList.toggle("mirrored", model.sensors[0] === "camera");
  session.show(video);
  await video.play();
  let meteredAt = 0;
  const answer = newestOnly(async () => {
    if (session.signal.aborted) return;
    const metered = performance.now() - meteredAt > 1000 * METER_SECONDS;
    if (metered) meteredAt = performance.now();
    await predict(frame(), { metered, live: true });
  });
  (function watch() {
    if (session.signal.aborted) return;
    video.requestVideoFrameCallback(watch);
    answer();
  })();
  await pause(SETTLING_SECONDS, session.signal);
}

export default {
  title: "Camera",
  invitation: ["Pictures never leave this computer.", "Turn on the camera"],
  hint: "Move the thing between pictures.",
  start,
  examples: { label: "Take 5 pictures", take: series(5, 0.4) },
  background: {
    label: "Record background",
    hint: "For about 15 seconds, show the empty scene and things that are in no class.",
    take: series(60, 0.22),
  },
};
