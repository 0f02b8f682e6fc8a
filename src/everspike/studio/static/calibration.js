// Whether "unknown" is on, and calibrating it on some background.
import { byId, counted, percent } from "./dom.js";
import files, { acceptDrops } from "./files.js";
import { change, model, onChange } from "./model.js";
import { attempt } from "./notices.js";
import { onSource, record, source } from "./stage.js";

let outlook = null;

const way = () => source.background ?? files.background;

function foretold({ hours, hit_rate: hits, false_accepts: accepts, negatives }) {
  const untaught = negatives ? "the background" : "look-alikes";
  const estimates = [
    hits !== null && `${percent(hits)} right and known`,
    accepts !== null && `${percent(accepts)} of ${untaught} let through`,
  ].filter(Boolean);
  return [
    estimates.length && `Estimated from these samples: ${estimates.join(", ")}.`,
    hours && `A background of ${Math.round(3600 * hours)} s cannot rule out about ${Math.ceil(1 / hours)} false triggers an hour.`,
  ].filter(Boolean).join(" ");
}

function draw() {
  const { threshold, stale, negatives, classes } = model;
  const state = byId("known-state");
  state.classList.toggle("banner", classes.length > 0 && (threshold === null || stale));
  state.textContent = threshold === null
    ? "“Unknown” is off: everything gets the nearest label, until you calibrate."
    : `A score under ${threshold.toFixed(2)} is unknown.${stale ? " The model has learned much since: calibrate again." : ""}`;
  byId("outlook").textContent = outlook?.threshold === threshold ? foretold(outlook) : "";
  const replaces = negatives && !way().query ? ` They replace the ${negatives} that the model holds.` : "";
  byId("background-hint").textContent = way().hint + replaces;
  if (!byId("background").classList.contains("recording")) byId("background").textContent = way().label;
  byId("calibrate").textContent = negatives ? "Calibrate again" : "Calibrate without it";
  byId("background").disabled = byId("calibrate").disabled = !classes.length;
}

async function calibrate(samples = [], query = {}) {
  outlook = await change("calibrate", query, samples);
  draw();
}

const trying = (action) => attempt("Not calibrated", action);

byId("background").onclick = ({ target }) => trying(() => {
  const chosen = way();
  return record(target, chosen, (samples) => calibrate(samples, chosen.query));
});
byId("calibrate").onclick = () => trying(calibrate);
acceptDrops(byId("unknown"), (dropped) => trying(() => calibrate(dropped)));
onChange(draw);
onSource(draw);
