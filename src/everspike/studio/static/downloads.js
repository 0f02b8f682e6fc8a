// The model file and its firmware, or the reason why there is none.
import { byId, make } from "./dom.js";
import { model } from "./model.js";
import { attempt } from "./notices.js";
import { request } from "./server.js";

function offer(what, name) {
  const button = byId(`download-${what}`);
  button.onclick = () => button.ariaBusy || attempt(`No ${what}`, async () => {
    button.ariaBusy = "true";
    const response = await request(`download/${what}`).finally(() => (button.ariaBusy = null));
    const href = URL.createObjectURL(await response.blob());
    make("a", { href, download: name() }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
}

offer("model", () => model.file);
offer("firmware", () => `${model.file.replace(/\.espk$/i, "")}-firmware.zip`);
