// The latest answer, its scores, and the user's verdict on it.
import { showActivity } from "./activity.js";
import { byId, counted, make, percent, write } from "./dom.js";
import { change, model, onChange } from "./model.js";
import { attempt, inform } from "./notices.js";
import { post } from "./server.js";

const watchers = [];
const recent = [];
let shown = null;
let asked = 0;
let settled = 0;

// A watcher gets the name of the class that is recognised, or null.
export const onWinner = (watcher) => watchers.push(watcher);

const share = (score) => percent(Math.min(Math.max(score, 0), 1));
const wordFor = ({ label, known }) => (known === false ? "Unknown" : label);

function headline(text, style, reason, winner = null) {
  write(byId("label"), text);
  write(byId("tag"), text);
  write(byId("reason"), reason);
  byId("label").className = byId("tag").className = style;
  byId("tag").hidden = byId("verdict").hidden = style === "idle";
  byId("timeline").hidden = true;
  for (const watcher of watchers) watcher(winner);
}

function showScores(scores, winner) {
  const list = byId("scores");
  // Rows that change places cannot be read, so they go by name if every class has one.
  if (scores.length === model.classes.length) scores.sort(([a], [b]) => a.localeCompare(b));
  while (list.children.length > scores.length) list.lastChild.remove();
  list.classList.toggle("gated", model.threshold !== null);
  list.style.setProperty("--threshold", share(model.threshold));
  scores.forEach(([name, score], index) => {
    const parts = () => [make("bdi"), make("span", { className: "bar" }), make("span", { className: "figure" })];
    const row = list.children[index] ?? list.appendChild(make("li", {}, ...parts()));
    write(row.firstChild, name);
    write(row.lastChild, score.toFixed(2).replace("-0.00", "0.00"));
    row.style.setProperty("--score", share(score));
    row.classList.toggle("winning", name === winner);
  });
}

function reasonFor({ known }) {
  if (known === null) return "The nearest class. “Unknown” is off until you calibrate.";
  return `${known ? "Above" : "Every score is below"} the threshold of ${model.threshold?.toFixed(2)}.`;
}

function idle(reason = "") {
  shown = null;
  headline(model.classes.length ? "Nothing to answer yet" : "Teach a class first", "idle", reason);
  showScores([]);
}

// No answer, and none from a request that is still under way.
export function withhold(reason) {
  settled = ++asked;
  write(byId("pace"), "");
  showActivity(null);
  idle(reason);
}

export function present(answer, sample) {
  if (answer.activity) showActivity(answer.activity);
  if (!answer.label) return idle();
  const winner = answer.known === false ? null : answer.label;
  shown = sample && { sample, label: answer.label };
  headline(wordFor(answer), winner === null ? "unknown" : "", reasonFor(answer), winner);
  showScores([[answer.label, answer.score], ...answer.others], winner);
  write(byId("nearest"), answer.label);
}

function presentTimeline(answers, more) {
  idle();
  showActivity(answers[0]?.activity);
  if (!model.classes.length) return;
  const found = `${more ? "The first " : ""}${counted(answers.length, "label")} in this recording`;
  headline(answers.length ? found : "Nothing stands out", "idle", "");
  const row = (each) => make("li", {},
    make("span", { className: "quiet" }, `${each.start.toFixed(1)} to ${each.end.toFixed(1)} s`),
    make("bdi", {}, wordFor(each)));
  byId("timeline").replaceChildren(...answers.map(row));
  byId("timeline").hidden = !answers.length;
}

function countPace() {
  const now = performance.now();
  recent.push(now);
  while (recent[0] <= now - 2000) recent.shift();
  if (recent.length > 1) {
    const rate = Math.round((1000 * (recent.length - 1)) / (now - recent[0]));
    write(byId("pace"), `${counted(rate, "frame")} a second`);
  }
}

// Shows the answer for a sample, and resolves to its picture if that was asked for. A sample that
// the model cannot take shows as no answer, unless `strict` makes that an error.
export async function predict(sample, { metered = true, pictured = false, live, strict } = {}) {
  const turn = ++asked;
  const reply = await post("predict", { metered, pictured }, [sample]).catch((error) => ({ error }));
  if (turn < settled) return;
  settled = turn;
  if (reply.error && strict) throw reply.error;
  if (reply.error) return idle(reply.error.message.replace(/^shows/, "It shows"));
  const [first] = reply.answers;
  if (live) countPace();
  if (first && first.start === undefined) present(first, sample);
  else presentTimeline(reply.answers, reply.more);
  return first?.picture;
}

const judge = (right) => () => shown && attempt("The verdict was not saved", async () => {
  const { label, sample } = shown;
  await change("feedback", { name: label, right }, [sample]);
  inform(right ? `Noted: that was “${label}”.` : `Noted: that was not “${label}”.`);
});

byId("right").onclick = judge(true);
byId("wrong").onclick = judge(false);
onChange(() => (shown ? predict(shown.sample) : idle()));
