// Live sound to the server, and its words to the answer.
import { present, withhold } from "./answer.js";
import { byId } from "./dom.js";
import { newestOnly } from "./pacing.js";
import { post, sound } from "./server.js";

// In chunks of a tenth of a second.
const MOST_WAITING = 20;
const REMEMBERED = 120;
// The quiet that is left round a word, in seconds.
const MARGIN = 0.25;

// Returns the function that takes each chunk.
export function hearing(rate, signal) {
  let waiting = [];
  let stream = null;

  // A verdict needs the word's own sound. Its times count the samples that the stream has sent.
  function clip({ start, end }) {
    const place = (seconds) => Math.max(Math.round(seconds * rate) - stream.forgotten, 0);
    const [from, to] = [place(start - MARGIN), place(end + MARGIN)];
    return sound([new Blob(stream.sent).slice(4 * from, 4 * to)], rate);
  }

  const send = newestOnly(async () => {
    const first = !stream;
    stream ??= { name: crypto.randomUUID(), sent: [], forgotten: 0 };
    const chunks = waiting.splice(0);
    stream.sent.push(...chunks);
    while (stream.sent.length > REMEMBERED) stream.forgotten += stream.sent.shift().length;
    try {
      const { answers } = await post("listen", { stream: stream.name, first }, [sound(chunks, rate)]);
      if (signal.aborted) return;
      for (const word of answers) present(word, clip(word));
      // Or the same word said again would change nothing.
      if (answers.length) for (const id of ["tag", "label"]) byId(id).animate({ opacity: [0.1, 1] }, 400);
    } catch (error) {
      if (first && !signal.aborted) withhold(error.message);
      stream = null;
    }
  });

  return (chunk) => {
    waiting = [...waiting, chunk].slice(-MOST_WAITING);
    send();
  };
}
