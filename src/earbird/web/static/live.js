// Recording, and naming birds as they sing.
import { get, pause } from "./api.js";
import { badge, clock, empty, fill, h, latinOf, nameOf } from "./dom.js";
import { asWav, openMicrophone } from "./microphone.js";

const LONGEST_RECORDING_S = 600, HEARD_S = 6, EVERY_MS = 1500, FIRST_S = 2;

/** Shows the microphone in `area` and calls `step` now and then, until it is stopped. */
async function session(area, { title, button, keep_s, signal, step, everyMs }, ...below) {
  const microphone = await openMicrophone(keep_s);
  const [time, stopper] = [h("span.faint"), h("button.primary", { onclick: microphone.close }, button)];
  signal.addEventListener("abort", microphone.close);
  try {
    signal.throwIfAborted();
    fill(area, h("section.card.stack.live", h("div.row", h("h2", title), time, h("span.grow"), stopper), microphone.picture, below));
    stopper.focus();
    while (microphone.isOpen()) {
      time.textContent = clock(microphone.seconds());
      await Promise.all([step(microphone), pause(everyMs)]);
    }
    signal.throwIfAborted();
    return microphone;
  } finally {
    microphone.close();
    stopper.replaceWith(badge("The microphone is off"));
  }
}

/** Gives the recording as a file. */
export async function record(area, signal) {
  const step = (microphone) => microphone.seconds() >= LONGEST_RECORDING_S && microphone.close();
  const options = { title: "Recording", button: "Stop and identify", keep_s: Infinity, signal, step, everyMs: 100 };
  const microphone = await session(area, options);
  return asWav(microphone.samples(), microphone.rate_hz);
}

/** `hearing` gives the model, place and date. */
export async function listen(area, signal, hearing) {
  const heard = new Map();
  const list = fill(h("div"), empty("No bird yet", "Each is named here a moment after it sings. Nothing is kept."));
  const step = async (microphone) => {
    if (microphone.seconds() < FIRST_S) return;
    const query = { ...hearing(), rate_hz: microphone.rate_hz };
    const { species } = await get("listen", query, { method: "POST", body: microphone.samples(), signal });
    const singing = species.filter((each) => each.detected);
    for (const each of singing) {
      const best = Math.max(each.score, heard.get(each.scientific_name)?.best ?? 0);
      heard.set(each.scientific_name, { ...each, best, at: new Date().toLocaleTimeString() });
    }
    const isSinging = (name) => singing.some((each) => each.scientific_name === name);
    const cards = [...heard].map(([name, each]) =>
      h(`li.who.${isSinging(name) ? "singing" : ""}`,
        h("b", nameOf(each), " ", each.unusual && badge("unusual", "warn")), h("span", each.best.toFixed(2)),
        h("i", latinOf(each)), h("small", isSinging(name) ? "now" : each.at)));
    if (cards.length) fill(list, h("ul.heard", { "aria-label": "Birds heard" }, cards));
  };
  await session(area, { title: "Listening", button: "Stop listening", keep_s: HEARD_S, signal, step, everyMs: EVERY_MS }, list);
}
