// Runs on the audio thread, and passes the microphone's samples on ten times a second.
registerProcessor("tap", class extends AudioWorkletProcessor {
  held = [];

  process([[samples]]) {
    if (samples) this.held.push(...samples);
    if (this.held.length >= sampleRate / 10) this.port.postMessage(new Float32Array(this.held.splice(0)));
    return true;
  }
});
