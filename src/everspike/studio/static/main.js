// Starts the page. Each panel's module wires itself.
import "./calibration.js";
import "./classes.js";
import "./downloads.js";
import { byId } from "./dom.js";
import { follow, model } from "./model.js";
import { offer } from "./stage.js";

follow(() => {
  byId("file").textContent = model.file;
  document.title = `${model.file} · Everspike studio`;
  document.querySelector("main").hidden = false;
  offer(model.sensors);
});
