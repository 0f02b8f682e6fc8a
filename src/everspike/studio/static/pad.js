// A drawing pad as a source, for a pointer or the keyboard. stage.js says what a source is.
import { predict, withhold } from "./answer.js";
import { make } from "./dom.js";
import { newestOnly } from "./pacing.js";
import { pixels } from "./server.js";

const [WIDTH, HEIGHT, PEN, STRIDE] = [400, 300, 9, 15];
const SHARPNESS = 2;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const canvas = make("canvas", {
  className: "pad",
  width: WIDTH * SHARPNESS,
  height: HEIGHT * SHARPNESS,
  tabIndex: 0,
  role: "application",
  ariaLabel: "Drawing pad. Arrow keys move the pen, Space lowers and lifts it, and Delete clears.",
});
const cursor = make("div", { className: "pen", hidden: true });
const ink = canvas.getContext("2d");
const paper = make("canvas", { width: WIDTH, height: HEIGHT }).getContext("2d", { willReadFrequently: true });
const pen = { x: WIDTH / 2, y: HEIGHT / 2, down: false };
let blank = true;

ink.scale(SHARPNESS, SHARPNESS);
Object.assign(ink, { lineWidth: PEN, lineCap: "round", strokeStyle: "#111" });

function drawing() {
  paper.fillStyle = "#fff";
  paper.fillRect(0, 0, WIDTH, HEIGHT);
  paper.drawImage(canvas, 0, 0, WIDTH, HEIGHT);
  return pixels(paper);
}

const answer = newestOnly(() => blank || !canvas.isConnected || predict(drawing()));

function move(x, y) {
  const from = { ...pen };
  pen.x = Math.min(Math.max(x, 0), WIDTH);
  pen.y = Math.min(Math.max(y, 0), HEIGHT);
  if (!pen.down) return;
  ink.beginPath();
  ink.moveTo(from.x, from.y);
  ink.lineTo(pen.x, pen.y + 0.01); // A line of no length leaves no dot.
  ink.stroke();
  blank = false;
  answer();
}

function follow(event) {
  const box = canvas.getBoundingClientRect();
  move((WIDTH * (event.clientX - box.x)) / box.width, (HEIGHT * (event.clientY - box.y)) / box.height);
}

function clear() {
  ink.clearRect(0, 0, WIDTH, HEIGHT);
  [blank, pen.down] = [true, false];
  withhold();
}

canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  [cursor.hidden, pen.down] = [true, false];
  follow(event);
  pen.down = true;
  follow(event);
};
canvas.onpointermove = (event) => event.buttons && follow(event);
canvas.onpointerup = canvas.onpointercancel = canvas.onblur = () => {
  [cursor.hidden, pen.down] = [true, false];
};
canvas.onkeydown = (event) => {
  const [across, down] = ARROWS[event.key] ?? [0, 0];
  if (event.key === " ") pen.down = !pen.down;
  else if (event.key === "Delete" || event.key === "Backspace") clear();
  else if (!ARROWS[event.key]) return;
  event.preventDefault();
  move(pen.x + STRIDE * across, pen.y + STRIDE * down);
  Object.assign(cursor.style, { left: `${(100 * pen.x) / WIDTH}%`, top: `${(100 * pen.y) / HEIGHT}%` });
  cursor.classList.toggle("down", pen.down);
  cursor.hidden = false;
};

function take() {
  if (blank) throw new Error("draw something on the pad first");
  const sample = drawing();
  clear();
  return [sample];
}

export default {
  title: "Draw",
  hint: "Draw, or use the arrows and Space.",
  action: ["Clear", clear],
  start(session) {
    session.show(canvas, cursor);
    answer();
  },
  examples: { label: "Add drawing", take },
};
