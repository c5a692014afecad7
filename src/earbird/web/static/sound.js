// Spectrograms that play. One sound plays at a time.
import { request } from "./api.js";
import { frame, range, stepFor } from "./charts.js";
import { clock, h, percent } from "./dom.js";

const TOP_KHZ = 12, CLIPS_KEPT = 60;
const audio = new Audio();
const fetched = new Map();
let playing = null;

/** The address of a picture or a sound in memory. It is fetched once, however often it is asked for. */
export function media(path, start_s, end_s) {
  const key = [path, start_s, end_s].join();
  const address = fetched.get(key) ?? request(path, { start_s, end_s }).then(async (reply) => URL.createObjectURL(await reply.blob()));
  fetched.delete(key);
  fetched.set(key, address);
  address.catch(() => fetched.delete(key));
  for (const [old, promise] of [...fetched].slice(0, -CLIPS_KEPT)) {
    fetched.delete(old);
    promise.then(URL.revokeObjectURL, () => {});
  }
  return address;
}

export function stop() {
  audio.pause();
  playing?.element.classList.remove("playing");
  playing = null;
}
audio.onended = stop;

/** The part of the recording at `path` from `from` to `to` seconds. `window` is what the model scored. */
export class Sound {
  constructor(path, from, to, { label, window, onclick = () => this.toggle() }) {
    Object.assign(this, { path, from, to, image: h("img", { alt: "" }), head: h("span.head"), marks: h("span") });
    const outside = window ? [[from, window[0]], [window[1], to]].filter(([start, end]) => end > start) : [];
    this.element = h("button.sound", { "aria-label": label, onclick },
      this.image, outside.map((span) => h("span.outside", { style: this.place(span) })), this.marks, this.head);
  }

  place([start, end]) {
    const share = (seconds) => (Math.min(seconds, this.to) - this.from) / (this.to - this.from);
    return { left: percent(share(start)), width: percent(share(end) - share(start)) };
  }

  mark(spans) {
    this.marks.replaceChildren(...spans.map((span) => h("span.marked", { style: this.place(span) })));
  }

  async load({ sound = false } = {}) {
    this.image.src = await media(`${this.path}/picture`, this.from, this.to);
    await Promise.all([this.image.decode(), sound && media(`${this.path}/sound`, this.from, this.to)]);
    return this;
  }

  withAxes() {
    const span = this.to - this.from;
    const step = stepFor(span, [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1200]);
    const seconds = range(Math.floor(span / step) + 1).map((at) => (Math.ceil(this.from / step) + at) * step);
    const xs = seconds.filter((each) => each <= this.to).map((each) => [(each - this.from) / span, clock(each)]);
    return frame(xs, frequencies(), this.element);
  }

  toggle() {
    return playing?.element === this.element ? stop() : this.play();
  }

  async play(from = this.from, to = this.to) {
    stop();
    const turn = (playing = { element: this.element });
    try {
      const address = await media(`${this.path}/sound`, from, to);
      if (playing !== turn) return;
      audio.src = address;
      await audio.play();
    } catch (error) {
      if (playing === turn) stop();
      // A browser keeps a page silent until it has been touched.
      if (error.name === "NotAllowedError") return;
      throw error;
    }
    const follow = () => {
      if (playing !== turn) return;
      this.element.classList.add("playing");
      this.head.style.left = percent((from + audio.currentTime - this.from) / (this.to - this.from));
      requestAnimationFrame(follow);
    };
    follow();
  }
}

export const frequencies = () => [0, 3, 6, 9, 12].map((khz) => [khz / TOP_KHZ, khz === TOP_KHZ ? "kHz" : String(khz)]);

/** A detection, with `around` seconds on each side where the recording has them. */
export function soundOf(survey, clip, around = 0) {
  const [from, to] = [Math.max(clip.start_s - around, 0), Math.min(clip.end_s + around, clip.duration_s)];
  const label = `Play ${clip.common_name || clip.scientific_name}`;
  return new Sound(`surveys/${survey}/recordings/${clip.recording}`, from, to, { label, window: [clip.start_s, clip.end_s] });
}

/** Its site, and its time or else its file. */
export function placeOf(clip) {
  const file = clip.file.split(/[\\/]/).pop();
  return [clip.site, `${clip.day ?? ""} ${clip.time ?? `${file} at ${clock(clip.start_s)}`}`.trim()];
}
