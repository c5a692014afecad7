// Axes, bars and the precision curve.
import { duration, h, percent, plural, rounded } from "./dom.js";

/** `xs` and `ys` are [share, text] pairs. */
export function frame(xs, ys, ...content) {
  return h("div.frame",
    ys.map(([at]) => h("div.rule", { style: { bottom: percent(at) } })),
    content,
    h("div", { "aria-hidden": true },
      xs.map(([at, text]) => h(`span.tick.x.${at > 0.97 ? "last" : ""}`, { style: { left: percent(at) } }, text)),
      ys.map(([at, text]) => h("span.tick.y", { style: { bottom: percent(at) } }, text))));
}

const tickRoom = () => (innerWidth < 640 ? 4 : 8);

/** The smallest of the steps that cuts a span into as few parts as have room. */
export const stepFor = (span, steps) => steps.find((step) => span / step <= tickRoom()) ?? Math.ceil(span / tickRoom());
export const range = (length) => Array.from({ length }, (_, at) => at);

/** Detections per hour recorded. The arrow keys and the pointer read single bars. */
export function bars({ names, detections, hours }, { tick, title, steps, centred }) {
  const rates = hours.map((each, at) => (each ? detections[at] / each : 0));
  const quarter = Math.max(...rates) / 4 || 1;
  const rise = [1, 2, 2.5, 5, 10].map((each) => each * 10 ** Math.floor(Math.log10(quarter))).find((each) => each >= quarter);
  const [lines, step] = [Math.ceil((4 * quarter) / rise), stepFor(names.length, steps)];
  const usual = `Detections per hour recorded.${hours.includes(0) ? " Hatched: not recorded." : ""}`;
  const readout = h("p.readout", { "aria-live": "polite" }, usual);
  let pointed = -1;
  const point = (at) => {
    columns[pointed]?.classList.remove("pointed");
    columns[(pointed = at)]?.classList.add("pointed");
    const said = hours[at] && `${rounded(rates[at])} an hour, from ${plural(detections[at], "detection")} in ${duration(hours[at])}`;
    readout.textContent = at < 0 ? usual : `${title(names[at])}: ${said || "not recorded"}`;
  };
  const columns = rates.map((rate, at) =>
    h(`div.${hours[at] ? "" : "unrecorded"}`, { onpointerenter: () => point(at) },
      h("div", { style: { height: percent(rate / (lines * rise)) } })));
  const onkeydown = ({ key }) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (move) point((Math.max(pointed, -move) + move + names.length) % names.length);
  };
  const leave = () => point(-1);
  const plot = h("div.bars",
    { tabindex: 0, role: "img", "aria-label": "Activity. The arrow keys read it.", onkeydown, onblur: leave, onpointerleave: leave },
    columns);
  const xs = range(names.length).filter((at) => at % step === 0).map((at) => [(at + centred / 2) / names.length, tick(names[at])]);
  const ys = range(lines + 1).map((at) => [at / lines, (at * rise).toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 })]);
  return h("div", frame(xs, ys, plot), readout);
}

/** The share of right detections from each score up, with its band, the goal and the verdicts behind it. */
export function precisionCurve(curve, goal) {
  const { scores, detections, precision, chance, threshold } = curve;
  const used = range(scores.length).slice(detections.findIndex(Boolean), detections.findLastIndex(Boolean) + 1);
  const line = (shares, order = used) => order.map((at) => `${scores[at]},${1 - shares[at]}`).join(" ");
  const dots = range(10).map((tenth) => {
    const own = used.filter((at) => Math.floor(10 * scores[at] + 1e-9) === tenth);
    const [right, wrong] = [curve.right, curve.wrong].map((counts) => own.reduce((sum, at) => sum + counts[at], 0));
    const style = { left: percent((tenth + 0.5) / 10), bottom: percent(right / (right + wrong)) };
    return right + wrong > 0 && h("span.dot", { style, title: `${right} right, ${wrong} wrong` });
  });
  const drawing = h("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none", role: "img", "aria-label": "Precision against score" },
    h("path.band", { d: `M${line(precision[0])} ${line(precision[2], used.toReversed())}z` }),
    h("path.chance", { d: `M${line(chance[1])}` }),
    h("path", { d: `M${line(precision[1])}` }),
    h("path.goal", { d: `M0,${1 - goal}H1${threshold.score ? `M${threshold.score},0V1` : ""}` }));
  const quarters = [0, 0.25, 0.5, 0.75, 1];
  const figure = frame(quarters.map((at) => [at, String(at)]), quarters.map((at) => [at, percent(at)]), drawing, dots);
  figure.classList.add("curve");
  return figure;
}
