// The page's controls. All that it says is in the HTML, and can be read without this.

const WAVEFRONT = "#dd7418";
const OTHER_FRONTS = "#2f7fe0";

/**
 * @template {"a" | "button" | "div" | "input" | "label" | "span"} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function make(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

/** @param {HTMLElement} button */
function switchTheme(button) {
  let isDark = matchMedia("(prefers-color-scheme: dark)").matches;
  button.hidden = false;
  button.ariaPressed = String(isDark);
  button.onclick = () => {
    isDark = !isDark;
    button.ariaPressed = String(isDark);
    document.documentElement.style.colorScheme = isDark ? "dark" : "light";
  };
}

/** @param {HTMLInputElement} input */
function filterNests(input) {
  const nests = [...document.querySelectorAll("tr")].flatMap((row) => {
    const section = document.getElementById(row.dataset.nest ?? "");
    const names = [...(section?.querySelectorAll("h2, .badge, .steps") ?? [])].map((it) => it.textContent);
    return section ? [{ row, section, text: names.join(" ").toLowerCase() }] : [];
  });
  const apply = () => {
    const words = input.value.toLowerCase().split(" ");
    for (const { row, section, text } of nests) {
      row.hidden = section.hidden = !words.every((word) => text.includes(word));
    }
  };
  input.hidden = false;
  input.oninput = apply;
  // A link in the roofline or in the source may lead to a nest that is filtered out.
  addEventListener("hashchange", () => {
    const target = document.getElementById(location.hash.slice(1));
    if (target?.hidden) {
      input.value = "";
      apply();
      target.scrollIntoView();
    }
  });
}

/**
 * Shows one child at a time.
 * @param {Element} stepper
 */
function stepThrough(stepper) {
  const panels = [...stepper.children].filter((it) => it instanceof HTMLElement);
  if (panels.length < 2) return;
  const buttons = panels.map((panel, nth) =>
    make("button", { textContent: panel.dataset.step ?? "", onclick: () => show(nth) }),
  );
  /** @param {number} chosen */
  const show = (chosen) => {
    panels.forEach((panel, nth) => (panel.hidden = nth !== chosen));
    buttons.forEach((button, nth) => (button.ariaPressed = String(nth === chosen)));
  };
  const tabs = make("div", { className: "tabs", role: "group", ariaLabel: "Views" });
  tabs.onkeydown = (event) => {
    const way = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const next = way && buttons[buttons.findIndex((it) => it === event.target) + way];
    if (!next) return;
    next.focus();
    next.click();
  };
  tabs.append(...buttons);
  stepper.prepend(tabs);
  show(0);
}

/**
 * A slider that moves the wavefront, if the picture has more than one.
 * @param {SVGSVGElement} picture
 */
function wavefrontSlider(picture) {
  const parts = [...picture.querySelectorAll("path")].filter((it) => it.dataset.front);
  const last = Math.max(0, ...parts.map((it) => Number(it.dataset.front)));
  if (last === 0) return [];
  const value = parts.find((it) => it.getAttribute("color") === WAVEFRONT)?.dataset.front ?? "0";
  const slider = make("input", { type: "range", min: "0", max: String(last), value });
  slider.oninput = () => {
    for (const part of parts) {
      part.setAttribute("color", part.dataset.front === slider.value ? WAVEFRONT : OTHER_FRONTS);
    }
  };
  const label = make("label", { textContent: "Wavefront" });
  label.append(slider);
  return [label];
}

/**
 * A picture has its own colours, so that it needs none of the page's styles.
 * @param {SVGSVGElement} picture
 * @param {string} name
 */
function save(picture, name) {
  const text = new XMLSerializer().serializeToString(picture);
  make("a", { href: `data:image/svg+xml,${encodeURIComponent(text)}`, download: `${name}.svg` }).click();
}

/** @param {HTMLElement} figure */
function addTools(figure) {
  const picture = figure.querySelector("svg");
  if (!picture) return;
  const onclick = () => save(picture, figure.dataset.name ?? "picture");
  const tools = make("div", { className: "tools" });
  tools.append(...wavefrontSlider(picture), make("button", { textContent: "Save as SVG", onclick }));
  figure.append(tools);
}

const KEYWORDS =
  "for|while|do|if|else|switch|case|break|continue|return|goto|static|const|restrict|struct|enum|typedef|sizeof|" +
  "void|char|short|int|long|unsigned|float|double";
// A listing has an element for each line, so a comment may begin or end outside the text.
const TOKEN = new RegExp(
  String.raw`(?<comment>//.*|/\*[^]*?(?:\*/|$)|^\s*\* .*)|(?<literal>"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|\b\d[\w.]*)|` +
    String.raw`(?<keyword>\b(?:${KEYWORDS})\b|#\s*\w+)|\w+|\s+|[^]`,
  "g",
);

/** @param {Element} code */
function highlight(code) {
  const tokens = document.createDocumentFragment();
  for (const { 0: textContent, groups } of code.textContent.matchAll(TOKEN)) {
    const className = Object.keys(groups ?? {}).find((name) => groups?.[name]);
    tokens.append(className ? make("span", { className, textContent }) : textContent);
  }
  code.replaceChildren(tokens);
  code.normalize();
}

const [theme, filter] = ["theme", "filter"].map((id) => document.getElementById(id));
if (theme) switchTheme(theme);
if (filter instanceof HTMLInputElement) filterNests(filter);
document.querySelectorAll("figure").forEach(addTools);
document.querySelectorAll(".stepper").forEach(stepThrough);
document.querySelectorAll("code.c").forEach(highlight);
