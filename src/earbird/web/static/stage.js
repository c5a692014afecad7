// One clip, and the keys that judge it.
import { get } from "./api.js";
import { ask, badge, empty, fill, h, latinOf, nameOf, reporting } from "./dom.js";
import { clipProblem } from "./folders.js";
import { placeOf, stop } from "./sound.js";

const MOST_OFFERED = 40;
const SAID = { right: "right", wrong: "wrong", unsure: "unsure", other: "another species" };

/** `show(queue)` draws the clip in front. */
export function stage(survey, signal) {
  const [area, last] = [h("div.stack"), h("small.grow", { "aria-live": "polite" })];
  let queue, sound, labels = [];
  // Ahead of need, so that no letter of a name can be taken for a verdict while the dialog is on its way.
  reporting(async () => (labels = await get(`surveys/${survey}/labels`, {}, { signal })))();
  const judge = (answer, instead) => sound?.ready && queue.judge(answer, instead);
  const another = async () => {
    const asked = sound;
    const name = asked?.ready && (await chooseSpecies(labels));
    if (name && sound === asked) judge("other", name);
  };
  const actions = {
    r: () => judge("right"), w: () => judge("wrong"), a: another, u: () => judge("unsure"),
    z: () => queue.undo(), " ": () => sound?.ready && sound.toggle(),
  };
  const button = (kind, text, key, name = key.toUpperCase()) =>
    h(`button.${kind}`, { "aria-keyshortcuts": name, onclick: ({ detail }) => (detail && element.focus(), actions[key]()) }, text, h("kbd", { "aria-hidden": true }, name));
  const answers = [button("good", "Right", "r"), button("bad", "Wrong", "w"), button("", "Another", "a"), button("", "Unsure", "u")];
  const [play, undo] = [button("quiet", "Play", " ", "Space"), button("quiet", "Undo", "z")];
  const row = h("div.answers", answers);
  for (const each of [...answers, play, undo]) each.disabled = true;
  const element = h("section.card.stack.stage", { tabindex: -1, "aria-label": "Clip" }, area, row, h("div.row", last, play, undo));
  addEventListener("keydown", reporting((event) => {
    const key = event.key.toLowerCase();
    const isTaken = event.target.closest(key === " " ? "input, select, dialog, button, a, summary" : "input, select, dialog");
    if (!Object.hasOwn(actions, key) || isTaken || event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
    event.preventDefault();
    // A key that is held down must not judge clips that nobody has heard.
    if (!event.repeat) return actions[key]();
  }), { signal });

  const draw = () => {
    const [clip] = queue.clips;
    [...answers, play].forEach((each) => (each.disabled = !sound?.ready));
    row.hidden = play.hidden = !clip;
    if (!clip) return;
    const problem = sound.error && clipProblem(sound.error, survey, () => queue.refill({ anew: true }));
    const skip = sound.error && h("button", { onclick: () => queue.skip() }, "Skip this recording");
    fill(area, heading(clip), problem ? [problem, h("div", skip)] : sound.withAxes());
    if (sound.ready) reporting(() => sound.play())();
  };
  const show = (now) => {
    const [clip, verdict] = [(queue = now).clips[0], now.done.at(-1)];
    undo.disabled = !verdict;
    last.textContent = verdict ? `Last: ${nameOf(verdict.clip)}, ${verdict.instead || SAID[verdict.answer]}` : "Each verdict is saved at once.";
    if (!clip) fill(area, ending(queue));
    const next = clip && queue.sound(clip);
    if (next && next === sound) return;
    stop();
    sound = next;
    draw();
    if (next && !next.ready && !next.error) next.loaded.then(() => sound === next && !signal.aborted && draw());
  };
  return { element, show };
}

function heading(clip) {
  const isMoved = clip.score === null || clip.score.toFixed(2) !== clip.audio_score.toFixed(2);
  return h("div.row",
    h("div.grow", h("h2", nameOf(clip), " ", h("i", latinOf(clip)), " ", clip.unusual && badge("unusual", "warn")), h("p.faint", { title: clip.file }, placeOf(clip).join(" · "))),
    isMoved && h("small", clip.audio_score ? `audio alone ${clip.audio_score.toFixed(2)}` : "by its neighbours"),
    h("span.score", { title: "Score" }, clip.score?.toFixed(2) ?? "low"));
}

function ending({ counts, kind, skipped }) {
  if (!counts || counts.left) return empty("Loading…", "");
  if (skipped.size) return empty("All done for now", "What is left lies in the recordings that you skipped.");
  if (!counts.total) return empty("Nothing to review", "No detection passes this filter so far.");
  return empty("All done", kind === "presence" ? "Each species, site and day has a right clip, or none left to judge." : "Every detection of this species has a verdict.");
}

function chooseSpecies(labels) {
  return ask("Which species is it?", (close) => {
    const list = h("div.choices");
    let offered = [], at = 0;
    const draw = () => {
      const typed = search.value.trim(), words = typed.toLowerCase().split(/\s+/);
      const found = labels.filter((names) => words.every((word) => names.join(" ").toLowerCase().includes(word)));
      offered = found.slice(0, MOST_OFFERED).map(([name, common]) => [name, common || name, common && name]);
      if (typed) offered.push([typed, `“${typed}”`, "as typed: give a scientific name"]);
      fill(list, offered.map(([name, first, second], row) =>
        h("button", { tabindex: -1, "aria-current": row === at, onclick: () => close(name) }, first, h("i", second))));
      list.children[at]?.scrollIntoView({ block: "nearest" });
    };
    const onkeydown = (event) => {
      const move = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
      if (move === undefined) return;
      event.preventDefault();
      if (!move) return search.value.trim() || at ? close(offered[at][0]) : undefined;
      at = (at + move + offered.length) % offered.length;
      draw();
    };
    const search = h("input", { autofocus: true, "aria-label": "Species", placeholder: "Type a name, then Enter", onkeydown, oninput: () => ((at = 0), draw()) });
    draw();
    return [search, list];
  });
}
