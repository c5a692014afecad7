// The page that shows what a survey holds.
import { download, get, latest, queryOf } from "./api.js";
import { detections } from "./detections.js";
import { ask, badge, busy, count, duration, fill, h, latinOf, meter, nameOf, note, refill } from "./dom.js";
import { filters } from "./filters.js";
import { activityCard, failuresCard, sitesCard } from "./summaries.js";
import { watching } from "./watch.js";

const FILTERS = ["min_conf", "site", "first_day", "last_day", "unusual", "verdict"];
const EXPORTS = [
  ["Detections as CSV", "with your verdicts", "export", "csv"],
  ["Raven selection table", "", "export", "raven"],
  ["Parquet", "", "export", "parquet"],
  ["BirdNET-Analyzer's CSV", "", "export", "birdnet"],
  ["Kaleidoscope", "", "export", "kaleidoscope"],
  ["Report", "one page to share, without voices or positions", "report"],
  ["Detection histories", "by site and day, from audio scores and verdicts", "histories"],
];

export function explore({ survey, choices, remember, signal }) {
  return watching(survey, signal, ({ name, folder }, banner) => {
    const [path, fetchView] = [`surveys/${survey}`, latest()];
    let species = choices.species, about;
    const chosen = () => ({ species, ...filter.values() });
    const [figures, problem, sites, failures] = [h("p.figures"), h("div"), h("div"), h("div")];
    const list = speciesList((picked) => ((species = picked), load()));
    const [activity, clips, judge] = [activityCard(), detections(survey, chosen), h("a.button.primary", "Review")];
    const load = async ({ isNews = false } = {}) => {
      remember(chosen());
      judge.href = `#/review/${survey}?${queryOf(chosen())}`;
      try {
        const view = await fetchView(`${path}/view`, chosen());
        const whose = view.species.find((each) => each.scientific_name === species);
        fill(figures, totals(view, about));
        list.show(view.species, species);
        activity.show(view.activity, whose ? nameOf(whose) : (species ?? "all species"), about.remarks);
        fill(sites, sitesCard(view));
        fill(problem);
        await clips.load({ isNews });
      } catch (error) {
        if (error.name !== "AbortError") fill(problem, note(error.message, "bad"));
      }
    };
    const filter = filters(FILTERS, choices, load);
    const element = h("div.stack",
      h("div.row", h("div.grow", h("h1", { title: folder }, name), figures), h("button", { onclick: () => exporting(path, chosen()) }, "Export…"), judge),
      banner, filter.element, problem,
      h("div.explore", list.element, h("div.stack", activity.element, clips.element, sites, failures)));
    const update = async (status, isFirst) => {
      filter.update((about = status.about));
      const [failed] = await Promise.all([get(`${path}/failures`), load({ isNews: !isFirst })]);
      fill(failures, failuresCard(failed));
    };
    return { element, update };
  });
}

function totals(view, about) {
  const all = view.species.reduce((sum, each) => sum + each.detections, 0);
  const sites = view.activity.site.hours.filter(Boolean).length;
  const pairs = [[count(view.species.length), "species"], [count(all), all === 1 ? "detection" : "detections"],
    [duration(view.hours), "recorded"], [count(sites), sites === 1 ? "site" : "sites"]];
  return [pairs.map(([value, what]) => h("span", h("b", value), ` ${what}`)), h("span", `model ${about.model}`)];
}

function speciesList(onPick) {
  const list = h("ul.species", { "aria-label": "Species" });
  const search = h("input", { type: "search", placeholder: "Find a species", "aria-label": "Find a species", oninput: () => draw() });
  let all = [], chosen;
  const entry = (name, ...content) =>
    h("li", h("button.who", { "aria-pressed": name === chosen, "data-key": name ?? "all", tabindex: name && name !== chosen ? -1 : 0, onclick: () => onPick(name === chosen ? undefined : name) }, content));
  const draw = () => {
    const typed = search.value.trim().toLowerCase();
    const found = all.filter((each) => `${each.common_name} ${each.scientific_name}`.toLowerCase().includes(typed));
    refill(list,
      entry(undefined, h("b", "All species"), h("span", count(all.reduce((sum, each) => sum + each.detections, 0)))),
      found.map((each) => entry(each.scientific_name,
        h("b", nameOf(each)), h("span", count(each.detections)), h("i", latinOf(each)),
        h("span", each.right > 0 && badge(`✓ ${each.right}`, "good"), each.unusual > 0 && badge("unusual", "warn"), each.kind !== "bird" && badge(each.kind)),
        meter(each.detections / all[0].detections))),
      !found.length && h("li.empty.faint", typed ? "None of that name was detected." : "None so far."));
  };
  // The Tab key passes hundreds of species at once, and the arrow keys move among them.
  list.addEventListener("keydown", (event) => {
    const next = event.target.parentElement[{ ArrowDown: "nextSibling", ArrowUp: "previousSibling" }[event.key]];
    if (next) event.preventDefault(), next.firstChild.focus?.();
  });
  const show = (species, name) => {
    [all, chosen] = [species, name];
    draw();
  };
  return { element: h("aside.card.stack", search, list), show };
}

function exporting(path, chosen) {
  return ask("Export this view", (close) => {
    const problem = h("div");
    const save = (route, form) => download(`${path}/${route}`, { ...chosen, form }).then(close, (error) => fill(problem, note(error.message, "bad")));
    const buttons = EXPORTS.map(([name, about, ...how]) => h("button", { onclick: busy(() => save(...how)) }, h("b", name), h("small", about)));
    buttons[0].autofocus = true;
    return [h("div.choices", buttons), problem];
  });
}
