// The pages and the address that leads to each: #/PAGE/SURVEY?CHOICES.
import { get, queryOf } from "./api.js";
import { empty, fill, h } from "./dom.js";
import { explore } from "./explore.js";
import { identify } from "./identify.js";
import { review } from "./review.js";
import { stop } from "./sound.js";
import { surveys } from "./surveys.js";

const PAGES = { identify, surveys, explore, review };
const NEEDS_SURVEY = ["explore", "review"];
const [main, root] = [document.querySelector("main"), document.documentElement];
let leaving, lastSurvey;

async function show() {
  leaving?.abort();
  stop();
  const { signal } = (leaving = new AbortController());
  const [path, query] = location.hash.slice(2).split("?");
  try {
    const state = await get("state", {}, { signal });
    const [asked, named] = path.split("/");
    const survey = (lastSurvey = /^\w+$/.exec(named ?? "")?.[0] ?? lastSurvey ?? state.survey);
    const page = Object.hasOwn(PAGES, asked) ? asked : survey ? "explore" : "identify";
    const base = `#/${page}${NEEDS_SURVEY.includes(page) && survey ? `/${survey}` : ""}`;
    const choices = Object.fromEntries(new URLSearchParams(query));
    const remember = (values) => history.replaceState(null, "", `${base}?${queryOf(values)}`.replace(/\?$/, ""));
    remember(choices);
    markPage(page, survey);
    const isLost = NEEDS_SURVEY.includes(page) && !survey;
    fill(main, isLost ? noSurvey() : PAGES[page]({ state, survey, choices, remember, signal }));
    if (!main.contains(document.activeElement)) main.focus({ preventScroll: true });
  } catch (error) {
    if (!signal.aborted) fill(main, empty("Something is wrong", error.message, h("button", { onclick: show }, "Try again")));
  }
}

function noSurvey() {
  const about = "A survey is a folder of recordings that has been scanned, or results that you already have.";
  return h("div.card", empty("No survey is open", about, h("a.button.primary", { href: "#/surveys" }, "Open or start one")));
}

function markPage(page, survey) {
  for (const link of document.querySelectorAll("nav a")) {
    const own = link.dataset.page;
    link.href = `#/${own}${NEEDS_SURVEY.includes(own) && survey ? `/${survey}` : ""}`;
    link.ariaCurrent = own === page ? "page" : null;
    if (own === page) document.title = `${link.textContent} · earbird`;
  }
}

if (localStorage.theme) root.dataset.theme = localStorage.theme;
document.querySelector("#theme").onclick = () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
};
addEventListener("hashchange", show);
show();
