// The page that starts a scan or an import, or opens a survey.
import { get, pause, post, remove } from "./api.js";
import { field, fill, h, note, select, tabs, values } from "./dom.js";
import { pathField } from "./folders.js";

// Until one of these begins, a job may still fail on what the form said.
const UNDER_WAY = ["Scanning", "Exporting"];
const go = (survey) => (location.hash = `#/explore/${survey}`);

export function surveys({ state, signal }) {
  const area = h("div");
  const forms = { scan: () => scanForm(state.models, signal), import: () => importForm(signal) };
  const show = (kind) => fill(area, forms[kind]());
  show("scan");
  const recent = state.recent.map((each) => h("li", h("a", { href: `#/explore/${each.key}` }, h("b", each.name), h("small", each.folder))));
  const open = form("Open", async (said) => go((await post("surveys", { folder: said.survey })).survey),
    pathField("A survey's folder", "survey", { required: true }));
  return h("div.stack", h("h1", "Surveys"), h("div.two",
    h("section.card.stack",
      h("div.row.spread", h("h2", "Start one"), tabs("Source", [["scan", "Scan recordings"], ["import", "Import results"]], "scan", show)), area),
    h("section.card.stack", h("h2", "Open one"),
      recent.length ? h("ul.recent", recent) : h("p.faint", "Surveys that you open are listed here. One that is still being scanned opens too."),
      open)));
}

function form(action, submit, ...fields) {
  const [outcome, button] = [h("div"), h("button.primary", { type: "submit" }, action)];
  const onsubmit = async (event) => {
    event.preventDefault();
    button.disabled = true;
    fill(outcome);
    await submit(values(element), outcome).catch((error) => fill(outcome, note(error.message, "bad")));
    button.disabled = false;
  };
  const element = h("form.stack", { onsubmit }, fields, outcome, h("div", button));
  return element;
}

function jobForm(action, path, source, signal, ...fields) {
  const element = form(action, async (said, outcome) => {
    let job = await post(path, said);
    for (; job.running && !UNDER_WAY.includes(job.stage); job = await get("job", {}, { signal })) {
      fill(outcome, progress(job));
      await pause(200);
    }
    if (job.error) throw new Error(job.error);
    go(job.survey);
  }, fields);
  // The survey goes beside its source, until the user says otherwise.
  let suggested = "";
  element.addEventListener("input", ({ target }) => {
    if (target.name !== source || element.elements.output.value !== suggested) return;
    suggested = element.elements.output.value = target.value && `${target.value.replace(/(\.(csv|txt)|[\\/"\s])*$/, "")}-survey`;
  });
  return element;
}

function scanForm(models, signal) {
  return jobForm("Scan", "scan", "folder", signal,
    h("p.faint", "Every recording in the folder and under it is scored. You can explore while it runs, and the same scan goes on after a stop."),
    pathField("Folder of recordings", "folder", { required: true }),
    pathField("Keep the survey in", "output", { required: true }),
    field("Model", select("model", models.map((name) => [name, name]))), place());
}

function importForm(signal) {
  return jobForm("Import", "import", "results", signal,
    h("p.faint", "Review what BirdNET-Analyzer has already found: its CSV, Raven, Kaleidoscope or Audacity tables."),
    pathField("Table, or folder of tables", "results", { required: true, tables: true }),
    pathField("Folder of recordings, if they have been moved", "folder"),
    h("label", h("input", { type: "checkbox", name: "all_analysed" }), " Recordings there that no table names were analysed too"),
    pathField("Keep the survey in", "output", { required: true }), place());
}

function place() {
  const degrees = (name, most) => h("input", { name, type: "number", step: "any", min: -most, max: most });
  const zones = h("datalist", { id: "zones" }, Intl.supportedValuesOf("timeZone").map((value) => h("option", { value })));
  return h("details", h("summary", "Place and time zone, if the recorders did not write them"), h("div.stack",
    h("div.fields", field("Latitude", degrees("lat", 90)), field("Longitude", degrees("lon", 180)),
      field("Time zone", h("input", { name: "timezone", list: "zones", placeholder: "Europe/Berlin" }))),
    zones, pathField("Or a table of sites", "sites", { tables: true })));
}

export function progress(job, { stoppable = false } = {}) {
  return h("div.note.row",
    h("div.grow", h("b", job.stopped ? "Stopping" : job.stage), " ", h("span.faint", job.detail), h("progress", { value: job.fraction, "aria-label": job.stage })),
    stoppable && h("button", { "data-key": "stop", onclick: () => remove("job") }, "Stop"));
}
