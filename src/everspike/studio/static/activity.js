// Each layer's spikes, and the operations that the prediction cost.
import { byId, make, write } from "./dom.js";
import { model } from "./model.js";

const DEEP = 12;
const [SILENT, MIDDLING, BUSIEST] = [[16, 32, 31], [18, 128, 117], [255, 221, 140]];
const COLOURS = Array.from({ length: 256 }, (_, shade) => {
  const [from, to, part] = shade < 160 ? [SILENT, MIDDLING, shade / 160] : [MIDDLING, BUSIEST, (shade - 160) / 95];
  return [...from.map((value, channel) => value + part * (to[channel] - value)), 255];
});

const compact = (digits) => new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: digits }).format;
const [rough, close] = [compact(2), compact(3)];

function energy(joules) {
  const [scale, unit] = joules >= 1e-3 ? [1e3, "mJ"] : [1e6, "µJ"];
  return `${close(joules * scale)} ${unit}`;
}

function paint(canvas, { width, shades }) {
  const bytes = atob(shades);
  const image = new ImageData(width, bytes.length / width);
  for (let cell = 0; cell < bytes.length; cell++) image.data.set(COLOURS[bytes.charCodeAt(cell)], 4 * cell);
  Object.assign(canvas, { width, height: image.height }).getContext("2d").putImageData(image, 0, 0);
}

export function showActivity(activity) {
  [byId("activity").hidden, byId("no-spikes").hidden] = [!activity, Boolean(activity)];
  if (!activity) return;
  const { layers, cost, estimate } = activity;
  const list = byId("layers");
  list.classList.toggle("deep", layers.length > DEEP);
  layers.forEach((layer, index) => {
    const tile = list.children[index] ?? list.appendChild(make("li", {}, make("canvas", { role: "img" }), make("span")));
    paint(tile.firstChild, layer);
    write(tile.lastChild, rough(layer.spikes));
    tile.title = tile.firstChild.ariaLabel =
      `Layer ${index + 1}: ${layer.spikes.toLocaleString("en")} spikes, ${layer.rate.toFixed(2)} a neuron a step`;
  });
  write(byId("spikes"), close(cost.spikes));
  write(byId("accumulates"), close(cost.accumulates));
  write(byId("multiplies"), close(cost.multiply_accumulates));
  write(byId("energy"), energy(cost.joules));
  const neurons = model.dynamics
    ? "The neurons are LIF, and keep a voltage between steps."
    : "The neurons fire one burst each, and have no memory over time.";
  write(byId("method"),
    `They are for this one prediction. A tile is brightest where most of a layer's spikes fell. ${neurons} ` +
    `Energy is an estimate: ${estimate}. The same network without spikes, skipping zeros, would ` +
    `take ${close(cost.sparse_multiply_accumulates)} multiply-accumulates and ${energy(cost.sparse_joules)}.`);
}
