// The page on which detections are judged, and what is learnt from that.
import { download, get, latest, post } from "./api.js";
import { precisionCurve } from "./charts.js";
import { busy, count, empty, field, fill, h, nameOf, note, optionsOf, plural, select, tabs, toast } from "./dom.js";
import { filters } from "./filters.js";
import { Queue } from "./queue.js";
import { stage } from "./stage.js";
import { watching } from "./watch.js";

const KINDS = [["presence", "Confirm presence"], ["sample", "Set thresholds"]];
const FILTERS = ["min_conf", "site", "first_day", "last_day", "unusual"];
const GOALS = ["0.8", "0.9", "0.95", "0.99"].map((goal) => [goal, `${100 * goal}%`]);

export function review({ survey, choices, remember, signal }) {
  return watching(survey, signal, ({ name }, banner) => {
    const path = `surveys/${survey}`;
    let kind = choices.kind === "sample" ? "sample" : "presence", queue;
    const [clip, side, species] = [stage(survey, signal), h("div"), select("species", [])];
    const panels = { presence: presencePanel(), sample: curvePanel(path, species) };
    const begin = async () => {
      if (kind === "sample" && !species.value) species.selectedIndex = Math.min(1, species.length - 1);
      // A threshold is used on the whole survey, so no filter may narrow its sample.
      for (const control of [...filter.element.elements].slice(1)) control.parentElement.hidden = control.disabled = kind === "sample";
      species.options[0].disabled = kind === "sample";
      remember({ kind, ...filter.values() });
      fill(side, panels[kind].element);
      const isCurrent = () => own === queue && !signal.aborted;
      const own = (queue = new Queue(survey, species.value ? kind : "presence", filter.values(), {
        change: () => isCurrent() && (clip.show(own), panels.presence.show(own.counts)),
        stored: () => isCurrent() && kind === "sample" && panels.sample.load(),
        error: (error) => error.name === "AbortError" || toast(error.message, "bad"),
      }));
      clip.show(own);
      await Promise.all([own.refill(), own.on.stored()]);
    };
    const filter = filters(FILTERS, choices, begin, field("Species", species));
    // After a choice with the pointer, the keys are for judging again.
    let isPointing = false;
    for (const type of ["pointerdown", "keydown"]) filter.element.addEventListener(type, () => (isPointing = type === "pointerdown"));
    filter.element.addEventListener("change", () => isPointing && clip.element.focus({ preventScroll: true }));
    filter.element.addEventListener("keydown", ({ key }) => ["Enter", "Escape"].includes(key) && clip.element.focus({ preventScroll: true }));
    const switchTo = (chosen) => ((kind = chosen), clip.element.focus({ preventScroll: true }), begin());
    const element = h("div.stack",
      h("div.row.spread", h("h1", `Review ${name}`), tabs("Purpose", KINDS, kind, switchTo)), banner, filter.element,
      h("div.review", clip.element, h("div.stack", side, trainingPanel(path))));
    const update = async ({ about }, isFirst) => {
      filter.update(about);
      const view = await get(`${path}/view`, { min_conf: about.least, verdict: "any" }, { signal });
      const names = view.species.map((each) => [each.scientific_name, nameOf(each)]);
      if (names.length + 1 !== species.length) fill(species, optionsOf([["", "All species"], ...names], isFirst ? choices.species : species.value));
      await (isFirst ? begin() : queue.refill());
    };
    return { element, update };
  });
}

function presencePanel() {
  const state = h("div");
  const show = (counts) => counts && fill(state,
    h("p", h("span.score", count(counts.confirmed)), ` of ${count(counts.total)} confirmed`),
    h("progress", { value: counts.total - counts.left, max: counts.total || 1, "aria-label": "Settled" }),
    h("small", `${count(counts.left)} to go, ${count(counts.total - counts.left - counts.confirmed)} without a right clip`));
  const about = "You hear the best clip of each species, site and day, and then the next best, until one is right.";
  return { element: h("section.card.stack", h("h2", "Presence"), state, h("p.faint", about)), show };
}

function curvePanel(path, species) {
  const [area, goal, fetchCurve] = [h("div.stack"), select("precision", GOALS, localStorage.precision ?? "0.9"), latest()];
  const load = async () => {
    if (!species.value) return fill(area);
    const curve = await fetchCurve(`${path}/curve`, { species: species.value, precision: (localStorage.precision = goal.value) });
    const [right, wrong] = [curve.right, curve.wrong].map((counts) => counts.reduce((a, b) => a + b));
    if (!right && !wrong) return fill(area, empty("No verdicts yet", "Clips are drawn by chance from all scores. A threshold usually takes 50 to 100 verdicts."));
    fill(area, outcome(curve.threshold), precisionCurve(curve, goal.value),
      h("small", `From ${right} right and ${wrong} wrong. Green: the share of right detections from each score up, with its 90% band. Grey: the chance at that score. Dots: your verdicts.`));
  };
  const save = (text, route) => h("button", { onclick: busy(() => download(`${path}/${route}`, { precision: goal.value })) }, text);
  const element = h("section.card.stack",
    h("div.row.spread", h("h2", "Precision against score"), h("label.row", { onchange: () => (goal.blur(), load()) }, h("small", "Aim for"), goal)),
    area, h("div.row", save("Save thresholds", "thresholds"), save("Export with them", "export")));
  return { element, load };
}

function outcome({ status, score, kept, precision, precision_low }) {
  const share = (value) => `${Math.floor(100 * value)}%`;
  if (status === "out of reach") return note("No score reaches this precision. Aim lower, or train on your verdicts.", "warn");
  if (status !== "ok") return note("More verdicts are needed for a threshold.", "warn");
  return h("p.note.good", h("b", `Threshold ${score}`), ` keeps ${plural(kept, "detection")}: about ${share(precision)} right, and at least ${share(precision_low)}.`);
}

function trainingPanel(path) {
  const outcome = h("div.stack", { hidden: true });
  const write = async () => {
    const written = await post(`${path}/catalogue`);
    outcome.hidden = false;
    fill(outcome, written.notices.map((text) => note(text, "warn")), h("p", `Wrote ${plural(written.windows, "window")}. To train on them:`),
      h("code", `earbird train ${written.quoted} --base birdnet --keep-base-species -o my-model`));
  };
  return h("section.card.stack", h("h2", "Learn from it"), h("p.faint", "Your verdicts can teach a model the birds and the noises of your sites."),
    h("div", h("button", { onclick: busy(write) }, "Write a catalogue")), outcome);
}
