// The controls that narrow a survey down.
import { field, fill, h, optionsOf, select, values } from "./dom.js";

const UNUSUAL = [["", "All species"], ["true", "Only unusual"], ["false", "Only expected"]];
const VERDICTS = [["", "All but wrong"], ["any", "All"], ["right", "Right"], ["wrong", "Wrong"], ["none", "Not judged"]];

/** `shown` names the controls. `update(about)` brings in a scan's new sites and days. */
export function filters(shown, choices, onChange, ...before) {
  const input = (name, more) => h("input", { name, value: choices[name], ...more });
  const controls = {
    min_conf: ["Least score", input("min_conf", { type: "number", step: "any", max: 1, placeholder: "The model's" })],
    site: ["Site", select("site", [])],
    first_day: ["From", input("first_day", { type: "date" })],
    last_day: ["To", input("last_day", { type: "date" })],
    unusual: ["Unusual here", select("unusual", UNUSUAL, choices.unusual)],
    verdict: ["Verdict", select("verdict", VERDICTS, choices.verdict)],
  };
  // A date is complete, and absurd, as soon as the first digit of its year is typed.
  const isTyping = ({ type, value }) => type === "date" && value.startsWith("0");
  const onchange = ({ target }) => !isTyping(target) && element.reportValidity() && onChange();
  const element = h("form.card.fields", { "aria-label": "Filter", onchange, onsubmit: (event) => event.preventDefault() },
    before, shown.map((name) => field(...controls[name])));
  const [, sites] = controls.site;
  return {
    element,
    values: () => values(element),
    update(about) {
      controls.min_conf[1].min = about.least;
      if (sites.length === about.sites.length + 1) return;
      const chosen = sites.length ? sites.value : choices.site;
      fill(sites, optionsOf([["", "All sites"], ...about.sites.map((name) => [name, name])], chosen));
    },
  };
}
