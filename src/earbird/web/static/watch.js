// Following a survey while it is read or scanned.
import { get, pause } from "./api.js";
import { empty, fill, h, note, refill, reporting } from "./dom.js";
import { progress } from "./surveys.js";

const BUSY_MS = 600, IDLE_MS = 2500;

/** `build(status, banner)` makes the page once the survey is read, and gives its `element` and an `update(status)`. */
export function watching(survey, signal, build) {
  const [root, banner] = [h("div"), h("div.stack")];
  let page, version, said;
  const show = (content, key) => {
    if (key !== said) refill(banner, content);
    banner.hidden = !banner.children.length;
    said = key;
  };
  const look = async () => {
    const status = await get(`surveys/${survey}`, {}, { signal });
    const { about, job, reading } = status;
    if (!about) {
      const problem = !job?.running && (job?.error || reading.error);
      fill(root, problem ? lost(problem) : h("div.stack", h("h1", status.name), progress(job?.running ? job : reading)));
      return !problem;
    }
    show([job && news(job), reading.error && note(reading.error, "bad")], JSON.stringify([job, reading.error]));
    const isFirst = !page;
    if (isFirst) fill(root, (page = build(status, banner)).element);
    if (about.version !== version) await reporting(page.update)(status, isFirst);
    version = about.version;
    return job?.running || reading.running;
  };
  (async () => {
    while (!signal.aborted) {
      const isBusy = await look().catch((error) => void (page ? show(note(error.message, "bad"), error.message) : fill(root, lost(error.message))));
      await pause(isBusy ? BUSY_MS : IDLE_MS);
    }
  })();
  return root;
}

const lost = (why) => h("div.card", empty("This survey cannot be opened", why, h("a.button", { href: "#/surveys" }, "Choose another")));

function news(job) {
  if (job.running) return progress(job, { stoppable: true });
  if (job.error) return note(job.error, job.stopped ? "warn" : "bad");
  return job.notices.length > 0 && h("details.note", h("summary", `Finished, with remarks: ${job.notices.length}`), job.notices.map((text) => h("p", text)));
}
