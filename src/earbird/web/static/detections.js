// Detections as spectrograms, a page at a time.
import { latest, post, remove } from "./api.js";
import { badge, count, empty, fill, h, nameOf, tabs } from "./dom.js";
import { clipProblem } from "./folders.js";
import { placeOf, soundOf } from "./sound.js";

const PAGE = 12;
const ORDERS = [["best", "Best"], ["worst", "Weakest"], ["time", "Earliest"]];

export function detections(survey, chosen) {
  const [grid, problem, place, fetchPage] = [h("div"), h("div"), h("small"), latest()];
  let order = "best", first = 0, shown;
  const draw = async ({ isNews = false } = {}) => {
    const { total, detections: clips } = await fetchPage(`surveys/${survey}/detections`, { ...chosen(), order, first, count: PAGE });
    place.textContent = `${count(first + 1)}–${count(first + clips.length)} of ${count(total)}`;
    [back.disabled, on.disabled, pager.hidden] = [!first, first + PAGE >= total, !total];
    // A scan's news must not take away what is being listened to.
    if (isNews && (JSON.stringify(clips) === shown || grid.matches(":focus-within, :has(.playing)"))) return;
    shown = JSON.stringify(clips);
    const onProblem = (error) => problem.children.length || fill(problem, clipProblem(error, survey, draw));
    fill(problem);
    fill(grid, clips.length ? h("ul.clips", clips.map((clip) => card(survey, clip, onProblem)))
      : empty("No detections", "Nothing passes this filter so far. Try a lower score, or another site or day."));
  };
  const turn = (text, by) => h("button", { onclick: () => ((first += by), draw()) }, text);
  const [back, on] = [turn("Previous", -PAGE), turn("Next", PAGE)];
  const pager = h("div.row", place, h("span.grow"), back, on);
  const load = ({ isNews } = {}) => {
    if (!isNews) first = 0;
    return draw({ isNews });
  };
  const heading = h("div.row.spread", h("h2", "Detections"), tabs("Order", ORDERS, order, (value) => ((order = value), load())));
  return { element: h("section.card.stack", heading, problem, grid, pager), load };
}

function card(survey, clip, onProblem) {
  const sound = soundOf(survey, clip);
  sound.load().catch(onProblem);
  return h("li", sound.element,
    h("span.marks", clip.unusual && badge("unusual", "warn"), badge(clip.score.toFixed(2))),
    h("b", nameOf(clip)),
    h("div.row", h("small.grow", { title: clip.file }, placeOf(clip).map((text) => h("div", text))), verdictButtons(survey, clip)));
}

/** A second click takes the verdict back. */
function verdictButtons(survey, clip) {
  const given = [{ answer: clip.verdict === "other" ? "wrong" : clip.verdict }];
  const kinds = [["right", "✓", "good"], ["wrong", "✕", "bad"]];
  const mark = () => buttons.forEach((button, at) => {
    button.ariaPressed = button.classList.toggle(kinds[at][2], kinds[at][0] === given.at(-1).answer);
  });
  const judge = async (answer) => {
    const [last, path] = [given.at(-1), `surveys/${survey}/verdicts`];
    if (last.answer === answer && last.number) await remove(`${path}/${given.pop().number}`);
    else {
      const said = last.answer === answer ? "unsure" : answer;
      given.push({ answer: said, ...(await post(path, { ...clip, answer: said, instead: "" })) });
    }
    mark();
  };
  const buttons = kinds.map(([answer, sign]) => h("button.quiet", { title: `Mark as ${answer}`, "aria-label": `Mark as ${answer}`, onclick: () => judge(answer) }, sign));
  mark();
  return buttons;
}
