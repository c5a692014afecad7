// The page that names the birds in one recording.
import { get } from "./api.js";
import { badge, clock, empty, field, fill, h, latinOf, meter, nameOf, note, select, values } from "./dom.js";
import { listen, record } from "./live.js";
import { Sound, stop } from "./sound.js";

const PLAYED_S = 60;
// So that a look at another page loses nothing.
let last = null, lastHearing = {};

export function identify({ state, signal }) {
  const area = h("div");
  let turn, isLive = false;
  const hearing = () => (lastHearing = values(form));
  const attempt = async (work) => {
    turn?.abort();
    stop();
    turn = new AbortController();
    drop.classList.add("small");
    try {
      await work(AbortSignal.any([signal, turn.signal]));
    } catch (error) {
      if (error.name !== "AbortError") fill(area, note(error.message, "bad"));
    }
  };
  const show = async (signal) => {
    fill(area, h("div.card", empty(`Listening to ${last.name}…`, "A long recording takes a moment.")));
    const found = await get(`uploads/${last.upload}`, hearing(), { signal }).catch((error) => {
      throw signal.aborted ? error : new Error(`${last.name}: ${error.message}`);
    });
    const shown = await result(last, found);
    signal.throwIfAborted();
    fill(area, shown);
  };
  const take = async (file, signal) => {
    [last, isLive] = [null, false];
    if (file.size > 1e6 * state.upload_mb) throw new Error(`${file.name} is over the limit of ${state.upload_mb} MB. Scan it as a survey instead.`);
    last = { name: file.name, ...(await get("uploads", { name: file.name }, { method: "POST", body: file, signal })) };
    await show(signal);
  };
  const onFile = (file) => file && attempt((signal) => take(file, signal));
  const live = (work) => () => ((isLive = true), attempt(work));
  const chooser = h("input", { type: "file", hidden: true, onchange: () => (onFile(chooser.files[0]), (chooser.value = "")) });
  const drop = h("section.card.drop.empty",
    h("h2", "Drop a recording here"),
    h("p", `WAV, FLAC, MP3, a phone's video and more, up to ${state.upload_mb} MB and ${state.longest_minutes} minutes. It stays on this computer.`),
    h("div.row",
      h("button.primary", { onclick: () => chooser.click() }, "Choose a file"), chooser,
      h("button", { onclick: live(async (signal) => take(await record(area, signal), signal)) }, "Record"),
      h("button", { onclick: live((signal) => listen(area, signal, hearing)) }, "Listen live")));
  const form = circumstances(state.models, () => {
    const { lat, lon } = hearing();
    if (last && !isLive && !lat === !lon && form.reportValidity()) attempt(show);
  });
  takeDrops(onFile, signal);
  if (last) attempt(show);
  return h("div.stack", h("h1", "Which bird is that?"), drop, form, area);
}

function circumstances(models, onchange) {
  const input = (name, more) => h("input", { name, value: lastHearing[name], ...more });
  const degrees = (name, most, placeholder) => input(name, { type: "number", step: "any", min: -most, max: most, placeholder });
  return h("form.card.fields", { onchange, onsubmit: (event) => event.preventDefault() },
      h("p", h("b", "Where and when"), h("br"), h("small", "Optional. It lifts likely birds.")),
      field("Latitude", degrees("lat", 90, "such as 52.52")), field("Longitude", degrees("lon", 180, "west is negative")),
      field("Date", input("date", { type: "date" })),
      field("Model", select("model", models.map((name) => [name, name]), lastHearing.model)));
}

function takeDrops(onFile, signal) {
  for (const kind of ["dragover", "dragleave", "drop"]) {
    addEventListener(kind, (event) => {
      event.preventDefault();
      document.body.classList.toggle("dragging", kind === "dragover");
      if (kind === "drop") onFile(event.dataTransfer.files[0]);
    }, { signal });
  }
}

async function result({ name, upload }, found) {
  const { duration_s, species } = found;
  const playFrom = (start) => sound.play(start, Math.min(start + PLAYED_S, duration_s));
  const onclick = ({ detail, clientX }) => {
    const { left, width } = sound.element.getBoundingClientRect();
    const share = detail ? (clientX - left) / width : 0;
    return sound.element.matches(".playing") ? stop() : playFrom(share < 0.03 ? 0 : share * duration_s);
  };
  const sound = await new Sound(`uploads/${upload}`, 0, duration_s, { label: "Play the recording", onclick }).load();
  const claimed = species.filter((each) => each.detected).length;
  const facts = [clock(duration_s), found.start_time?.replace("T", " "), `model ${found.model}`];
  return h("section.card",
    h("div.row.spread", h("h2", name), h("small", facts.filter(Boolean).join(" · "))),
    [found.message, ...found.notices].filter(Boolean).map((text) => note(text, "warn")),
    h("div.lane", summary(claimed), sound.withAxes()),
    h("ul", { "aria-label": "Species" }, species.filter((each, at) => each.detected || at < claimed + 3).map((each) => lane(each, sound))));
}

function summary(claimed) {
  if (!claimed) return h("p", h("b", "No bird that this model knows was heard."), h("br"), h("small", "Its best guesses are below."));
  return h("p", h("span.score", String(claimed)), " species heard", h("br"), h("small", "Click the picture or a bar to play that part."));
}

function lane(species, sound) {
  const [mark, unmark] = [() => sound.mark(species.heard_s), () => sound.mark([])];
  const parts = species.heard_s.map(([start, end]) => {
    const label = `Play ${nameOf(species)} from ${clock(start)} to ${clock(end)}`;
    const isWide = (end - start) / sound.to > 0.08;
    return h("button", { style: sound.place([start, end]), title: label, "aria-label": label, onclick: () => sound.play(start, end) }, isWide && clock(start));
  });
  return h(`li.lane.${species.detected ? "" : "unclaimed"}`, { onpointerenter: mark, onpointerleave: unmark, onfocusin: mark, onfocusout: unmark },
    h("div.who",
      h("b", nameOf(species)), h("span", species.score.toFixed(2)), h("i", latinOf(species)),
      h("span", species.unusual && badge("unusual", "warn"), species.kind !== "bird" && badge(species.kind)), meter(species.score)),
    h("div.track", parts, !parts.length && h("small", species.detected ? "Heard in the recording as a whole" : "Not claimed")));
}
