// The microphone, as it is: what browsers do to make speech clearer removes birds.
import { frame } from "./charts.js";
import { h } from "./dom.js";
import { frequencies } from "./sound.js";

const PLAIN = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const PROBLEMS = {
  NotAllowedError: "The browser was not allowed to use the microphone. Allow it beside the address, and try again.",
  NotFoundError: "No microphone was found. Connect one, and try again.",
};
const SHADES = ["#08060f", "#1d1147", "#51127c", "#822681", "#b73779", "#e75263", "#fc8961", "#fec488", "#fcfdbf"];
const COLUMNS = 720, ROWS = 256, COLUMNS_A_SECOND = 60, TOP_HZ = 12000, RANGE_DB = 55;

/** It keeps the last `keep_s` seconds. */
export async function openMicrophone(keep_s) {
  const stream = await navigator.mediaDevices.getUserMedia({ audio: PLAIN }).catch((error) => {
    throw new Error(PROBLEMS[error.name] ?? `The microphone cannot be used: ${error.message}`);
  });
  const context = new AudioContext();
  await context.audioWorklet.addModule("tap.js");
  const tap = new AudioWorkletNode(context, "tap", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
  const analyser = new AnalyserNode(context, { fftSize: 1024, smoothingTimeConstant: 0 });
  context.createMediaStreamSource(stream).connect(analyser).connect(tap);
  const [blocks, rate_hz] = [[], context.sampleRate];
  let samples = 0;
  tap.port.onmessage = ({ data }) => {
    samples += data.length;
    if (blocks.push(data) * data.length > keep_s * rate_hz + data.length) blocks.shift();
  };
  return {
    rate_hz,
    picture: frame([[0, `${COLUMNS / COLUMNS_A_SECOND} s ago`], [1, "now"]], frequencies(), waterfall(analyser)),
    seconds: () => samples / rate_hz,
    isOpen: () => stream.active,
    samples: () => new Blob(blocks),
    close() {
      stream.getTracks().forEach((track) => track.stop());
      if (context.state !== "closed") context.close();
    },
  };
}

export function asWav(samples, rate_hz) {
  const words = (...numbers) => new Uint32Array(numbers);
  const monoPcm = 1 | (1 << 16), twoBytesOf16Bits = 2 | (16 << 16);
  const format = words(16, monoPcm, rate_hz, 2 * rate_hz, twoBytesOf16Bits);
  return new File(["RIFF", words(36 + samples.size), "WAVEfmt ", format, "data", words(samples.size), samples], "Your recording.wav");
}

function waterfall(analyser) {
  const canvas = h("canvas", { width: COLUMNS, height: ROWS, role: "img", "aria-label": "What the microphone hears" });
  const [pen, levels] = [canvas.getContext("2d"), new Float32Array(analyser.frequencyBinCount)];
  const binsARow = (TOP_HZ / ROWS) * (analyser.fftSize / analyser.context.sampleRate);
  let [drawn, background] = [0, -120];
  const draw = () => {
    if (analyser.context.state === "closed") return;
    requestAnimationFrame(draw);
    const width = Math.floor(analyser.context.currentTime * COLUMNS_A_SECOND) - drawn;
    if (!width) return;
    drawn += width;
    analyser.getFloatFrequencyData(levels);
    const middle = Math.max(levels.slice(0, ROWS * binsARow).sort()[Math.floor((ROWS * binsARow) / 2)], -120);
    background = Math.max(0.9 * background + 0.1 * middle, middle - 6);
    pen.drawImage(canvas, -width, 0);
    for (let row = 0; row < ROWS; row++) {
      const share = (levels[Math.floor(row * binsARow)] - background + 4) / RANGE_DB || 0;
      pen.fillStyle = SHADES[Math.round(Math.max(0, Math.min(share, 1)) * (SHADES.length - 1))];
      pen.fillRect(COLUMNS - width, ROWS - 1 - row, width, 1);
    }
  };
  draw();
  return canvas;
}
