// Building the page. Strings only ever become text nodes, so no name or label can turn into markup.

/** `h("button.primary", {onclick}, "Text")`. Children may be nested lists, and false or null for none. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const isShape = ["svg", "path"].includes(tag);
  const element = isShape ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  if (tag === "button") element.type = "button";
  for (const [key, value] of Object.entries(children[0]?.constructor === Object ? children.shift() : {})) {
    if (key === "style") Object.entries(value).forEach((pair) => element.style.setProperty(...pair));
    else if (key.startsWith("on")) element.addEventListener(key.slice(2), reporting(value));
    else if (key.startsWith("aria-")) element.setAttribute(key, value);
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((each) => each !== false && each != null && each !== ""));
  return element;
}

/** Like `fill`, but the keyboard's place survives, on the child with the same `data-key`. */
export function refill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(element, children);
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

export const reporting = (work) => async (...given) => {
  try {
    await work(...given);
  } catch (error) {
    if (error.name !== "AbortError") toast(error.message, "bad");
  }
};

export function toast(message, kind = "good") {
  const shelf = document.querySelector("#toasts");
  if ([...shelf.children].some((each) => each.textContent === sentence(message))) return;
  const shown = shelf.appendChild(note(message, kind));
  setTimeout(() => shown.remove(), kind === "bad" ? 10000 : 5000);
}

// A message may begin with a path or a model's name, whose case must stay.
const sentence = (text) => text.replace(/^(?!earbird)[a-z](?=[a-z]* )/, (first) => first.toUpperCase());
export const note = (text, kind = "") => h(`p.note.${kind}`, { role: kind === "bad" && "alert" }, sentence(text));
export const empty = (title, text, ...more) => h("div.empty", h("h2", title), h("p", sentence(text)), more);
export const badge = (text, kind = "") => h(`span.badge.${kind}`, text);
export const field = (label, control) => h("label.field", h("span", label), control);
export const meter = (share) => h("span.meter", h("span", { style: { width: percent(share) } }));
export const percent = (share) => `${100 * share}%`;
export const nameOf = (species) => species.common_name || species.scientific_name;
export const latinOf = (species) => (species.common_name ? species.scientific_name : "");
export const count = (number) => number.toLocaleString("en");
export const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
export const rounded = (value) => (value >= 100 ? count(Math.round(value)) : String(Number(value.toPrecision(2))));
export const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
export const duration = (hours) => (hours >= 1 ? `${rounded(hours)} h` : `${rounded(60 * hours)} min`);
export const values = (form) => Object.fromEntries([...new FormData(form)].filter(([, value]) => value !== ""));

export const optionsOf = (pairs, chosen) => pairs.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
export const select = (name, pairs, chosen) => h("select", { name }, optionsOf(pairs, chosen));

export function tabs(label, options, chosen, onChoice) {
  const choose = (value) => {
    buttons.forEach((button, at) => button.setAttribute("aria-pressed", options[at][0] === value));
    return onChoice(value);
  };
  const buttons = options.map(([value, text]) =>
    h("button", { "aria-pressed": value === chosen, onclick: () => choose(value) }, text));
  return h("div.tabs", { role: "group", "aria-label": label }, buttons);
}

/** Gives what `build`'s function `close` is called with, or undefined. */
export function ask(title, build) {
  return new Promise((resolve) => {
    const dialog = h("dialog.card", { "aria-label": title, onclose: () => close() });
    const close = (answer) => (dialog.close(), dialog.remove(), resolve(answer));
    const heading = h("div.row.spread", h("h2", title), h("button.quiet", { onclick: () => close() }, "Cancel"));
    document.body.append(fill(dialog, h("div.stack", heading, build(close))));
    dialog.showModal();
  });
}

/** The button rests while its work goes on. */
export const busy = (work) => async ({ currentTarget: button }) => {
  button.disabled = true;
  try {
    await work();
  } finally {
    button.disabled = false;
  }
};
