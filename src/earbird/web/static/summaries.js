// Activity, the comparison of sites, and the files that failed.
import { bars } from "./charts.js";
import { badge, count, duration, empty, fill, h, nameOf, plural, rounded, tabs } from "./dom.js";

const day = (iso, more) => new Date(iso).toLocaleDateString("en-GB", { timeZone: "UTC", day: "numeric", month: "short", ...more });
const hour = (number) => `${String(number).padStart(2, "0")}:00`;
const signed = (number) => (number > 0 ? `+${number} h` : number ? `−${-number} h` : "sunrise");
const NO_TIME = "earbird reads the time from recorders' headers and file names. A table of sites can give it too.";
const AXES = {
  day: { tick: day, title: (iso) => day(iso, { year: "numeric" }), steps: [1, 2, 7, 14], centred: true, lacks: NO_TIME },
  hour: { tick: hour, title: (at) => `${hour(at)} to ${hour(at + 1)}`, steps: [3, 6], centred: false, lacks: NO_TIME },
  sunrise: {
    tick: signed, title: (at) => `From ${signed(at)} to ${signed(at + 1)}`, steps: [3, 6], centred: false,
    lacks: "Sunrise needs each recording's place, time and time zone. Scan again with them, which takes only a moment.",
  },
};

export function activityCard() {
  const [title, chart] = [h("h2"), h("div")];
  let axis = "day", shown;
  const draw = () => {
    const own = shown.activity[axis];
    fill(chart, own.hours.some(Boolean) ? bars(own, AXES[axis]) : empty("Nothing to draw", shown.activity.site.hours.some(Boolean) ? AXES[axis].lacks : "Nothing was recorded here."),
      shown.remarks.map((text) => h("p.readout", text)));
  };
  const choice = tabs("Activity by", [["day", "Day"], ["hour", "Hour"], ["sunrise", "From sunrise"]], axis, (chosen) => ((axis = chosen), draw()));
  const show = (activity, whose, remarks) => {
    shown = { activity, remarks };
    title.textContent = `Activity of ${whose}`;
    draw();
  };
  return { element: h("section.card.stack", h("div.row.spread", title, choice), chart), show };
}

export function sitesCard({ activity: { site }, compared, richness }) {
  const used = [...site.names.keys()].filter((at) => site.hours[at]);
  if (used.length < 2) return null;
  const columns = [...(compared.length > 1 ? [["All", site.detections]] : []), ...compared.map((each) => [nameOf(each), each.sites])];
  const rates = columns.map(([, counts]) => used.map((at) => counts[at] / site.hours[at]));
  const tops = rates.map((own) => Math.max(...own));
  const rows = used.map((at, row) => h("tr",
    h("th", { scope: "row" }, site.names[at]), h("td", duration(site.hours[at])), h("td", count(richness[at] ?? 0)),
    rates.map((own, column) => h("td.heat", { style: { "--share": own[row] / tops[column] }, title: plural(columns[column][1][at], "detection") }, own[row] ? rounded(own[row]) : "–"))));
  const header = ["Site", "Recorded", "Species", ...columns.map(([name]) => name)].map((name) => h("th", name));
  return h("section.card.stack",
    h("div.row.spread", h("h2", "Sites"), h("small", "Shaded: detections per hour recorded")),
    h("div.scroll", { tabindex: 0 }, h("table.sites", h("thead", h("tr", header)), h("tbody", rows))));
}

export function failuresCard({ total, waiting, files }) {
  if (!total && !waiting) return null;
  const rows = files.map((each) => h("tr", h("td", each.file), h("td", badge(each.status, each.status === "failed" ? "bad" : "warn")), h("td", each.message)));
  return h("section.card.stack",
    h("h2", total ? `${plural(total, "file")} failed, or gave only a part` : "Files"),
    waiting > 0 && h("p.faint", `Not scanned to the end yet: ${plural(waiting, "file")}.`),
    total > 0 && h("div.scroll", { tabindex: 0 }, h("table.failures", h("tbody", rows))),
    total > files.length && h("small", "The survey's files.csv lists the rest."));
}
