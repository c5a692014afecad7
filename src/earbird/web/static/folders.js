// Choosing a folder on the computer that earbird runs on. A browser's own dialog would not tell its path.
import { get, post } from "./api.js";
import { ask, badge, fill, h, note, plural, toast } from "./dom.js";

/** With `tables`, a table may be chosen too. */
export function chooseFolder(title, start, { tables = false } = {}) {
  return ask(title, (close) => {
    const [list, about] = [h("div.choices"), h("div.grow")];
    const path = h("input.grow", { "aria-label": "Folder", autofocus: true, onchange: () => enter(path.value) });
    let here = {};
    const enter = async (wanted) => {
      try {
        here = await get("folders", { path: wanted });
      } catch (error) {
        return fill(about, note(error.message, "bad"));
      }
      path.value = here.path;
      const hadFocus = list.contains(document.activeElement);
      const entries = here.entries.filter((each) => each.is_folder || tables).map((each) =>
        h("button", { onclick: () => (each.is_folder ? enter(each.path) : close(each.path)) },
          each.is_folder ? `${each.name}/` : each.name, each.is_survey && badge("survey", "good")));
      fill(list, entries.length ? entries : h("p.empty.faint", "No folders in here"));
      fill(about, h("small", `${plural(here.recordings, "recording")} directly in this folder`));
      if (hadFocus) (entries[0] ?? chosen).focus();
    };
    const chosen = h("button.primary", { onclick: () => close(path.value) }, "Choose this folder");
    enter(start);
    return [
      h("div.row", path, h("button", { onclick: () => enter(here.parent) }, "Up"), h("button", { onclick: () => enter(here.home) }, "Home")),
      list, h("div.row", about, chosen),
    ];
  });
}

export function pathField(label, name, { tables, ...attributes } = {}) {
  const input = h("input.grow", { name, id: `path-${name}`, spellcheck: "false", ...attributes });
  const onclick = async () => {
    input.value = (await chooseFolder(label, input.value, { tables })) ?? input.value;
    input.dispatchEvent(new Event("input", { bubbles: true }));
  };
  return h("div.field", h("label", { for: input.id }, label), h("div.row", input, h("button", { onclick, "aria-label": `Browse: ${label}` }, "Browse…")));
}

/** Why a clip cannot be shown, and the way out if its recording was moved. */
export function clipProblem(error, survey, onFound) {
  const onclick = async () => {
    const folder = await chooseFolder("Where are the recordings now?", "");
    if (!folder) return;
    const { found, missing } = await post(`surveys/${survey}/relocate`, { folder });
    toast(`Found ${plural(found, "recording")}.${missing ? ` Still missing: ${missing}.` : ""}`, found ? "good" : "bad");
    if (found) await onFound();
  };
  return h("div.note.warn.row", { role: "alert" }, h("span.grow", error.message), error.moved && h("button", { onclick }, "Point to the new folder…"));
}
