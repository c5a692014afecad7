// The clips to judge. A verdict moves on at once, and is sent while the next clip is being heard.
import { get, post, remove } from "./api.js";
import { soundOf } from "./sound.js";

const AROUND_S = 1, LOADED_AHEAD = 4;
const keyOf = (clip) => [clip.recording, clip.start_s, clip.scientific_name].join();
const occasionOf = (clip) => JSON.stringify([clip.scientific_name, clip.site, clip.day]);
const without = (clips, others) => clips.filter((clip) => !others.some((each) => keyOf(each) === keyOf(clip)));

export class Queue {
  clips = [];
  counts = null;
  done = [];
  skipped = new Set();
  #sounds = new Map();
  #sending = Promise.resolve();
  #unsent = new Set();
  #turn = 0;
  #undoing = 0;

  /** `on.change()` hears of each step, `on.stored()` of what the server has taken, and `on.error(error)`. */
  constructor(survey, kind, query, on) {
    Object.assign(this, { survey, kind, query, on, path: `surveys/${survey}` });
  }

  /** With `anew`, the clip in front may be replaced too. */
  async refill({ anew = false } = {}) {
    if (this.#undoing) return;
    const [turn, unsent, before] = [++this.#turn, [...this.#unsent], this.done.length];
    const { clips, ...counts } = await get(`${this.path}/${this.kind}`, { ...this.query, skipped: [...this.skipped].join() });
    if (turn !== this.#turn) return;
    // The server did not know of these verdicts yet.
    const since = [...unsent, ...this.done.slice(before)];
    const open = clips.filter((clip) => !since.some((verdict) => this.#settles(verdict, clip)));
    const front = anew ? [] : this.clips.slice(0, 1);
    if (anew) this.#sounds.clear();
    this.clips = [...front, ...without(open, front)];
    this.counts = counts;
    this.#moved();
  }

  /** Its `ready` is set once it can be shown without a wait. */
  sound(clip) {
    if (!this.#sounds.has(keyOf(clip))) {
      const sound = soundOf(this.survey, clip, AROUND_S);
      sound.loaded = sound.load({ sound: true }).then(() => (sound.ready = true), (error) => (sound.error = error));
      this.#sounds.set(keyOf(clip), sound);
    }
    return this.#sounds.get(keyOf(clip));
  }

  judge(answer, instead = "") {
    const verdict = { clip: this.clips[0], answer, instead };
    verdict.settled = this.clips.filter((clip) => this.#settles(verdict, clip));
    this.done.push(verdict);
    this.#unsent.add(verdict);
    this.clips = this.clips.filter((clip) => !this.#settles(verdict, clip));
    this.#moved();
    this.#send(async () => {
      try {
        verdict.number = (await post(`${this.path}/verdicts`, { ...verdict.clip, answer, instead })).number;
      } catch (error) {
        this.done = this.done.filter((each) => each !== verdict);
        this.#bringBack(verdict);
        throw new Error(`The verdict was not stored: ${error.message}`);
      } finally {
        this.#unsent.delete(verdict);
      }
    });
  }

  undo() {
    const verdict = this.done.pop();
    if (!verdict) return;
    this.#bringBack(verdict);
    this.#undoing++;
    this.#send(async () => {
      try {
        if (verdict.number) await remove(`${this.path}/verdicts/${verdict.number}`);
      } catch (error) {
        throw new Error(`The verdict was not taken back: ${error.message}`);
      } finally {
        this.#undoing--;
      }
    });
  }

  /** Passes over a recording that cannot be read, without a verdict. */
  skip() {
    this.skipped.add(this.clips[0].recording);
    return this.refill({ anew: true });
  }

  #bringBack({ settled }) {
    this.#turn++;
    this.clips = [...settled, ...without(this.clips, settled)];
    this.#moved();
  }

  #settles({ clip, answer }, other) {
    return keyOf(clip) === keyOf(other) || (this.kind === "presence" && answer === "right" && occasionOf(clip) === occasionOf(other));
  }

  #send(work) {
    this.#sending = this.#sending.then(work).then(() => {
      Promise.all([this.refill(), this.on.stored()]).catch(this.on.error);
    }, this.on.error);
  }

  #moved() {
    // What comes next depends on the verdict: this occasion's next best, or the next occasion's best.
    const isBest = (clip, at) => !at || occasionOf(clip) !== occasionOf(this.clips[at - 1]);
    const soon = this.clips.filter((clip, at) => at < 2 || this.kind !== "presence" || isBest(clip, at)).slice(0, LOADED_AHEAD + 1);
    const kept = new Set([...soon, ...this.done.slice(-3).map((each) => each.clip)].map(keyOf));
    [...this.#sounds.keys()].forEach((key) => kept.has(key) || this.#sounds.delete(key));
    soon.forEach((clip) => this.sound(clip));
    this.on.change();
  }
}
