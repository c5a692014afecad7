// Runs in the audio thread, and hands the microphone's samples to the page as 16-bit blocks.
const BLOCK = 4096;

registerProcessor("tap", class extends AudioWorkletProcessor {
  block = new Int16Array(BLOCK);
  filled = 0;

  process([[samples = []]]) {
    for (const sample of samples) {
      this.block[this.filled++] = 32767 * Math.max(-1, Math.min(sample, 1));
      if (this.filled === BLOCK) {
        this.port.postMessage(this.block);
        this.filled = 0;
      }
    }
    return true;
  }
});
