// The part of the form that says what a study varies, and on how many seeds.
/** @import { Problem } from "../types.js" */
import { find, make, setText } from "../dom.js";
import { counted } from "../format.js";
import { button, setOptions } from "../parts/choices.js";
import { asNumber } from "./field.js";
import { fields, markVaried } from "./fields.js";

const NOT_TO_VARY = ["name", "seed"];
// A comma ends a value, unless it is within brackets or braces.
const VALUE = /(?:\[[^\]]*\]|\{[^}]*\}|[^,])+/g;

const section = find("#study-fields", HTMLElement);
const rows = find("#varied", HTMLElement);
const seeds = find("#study-seeds", HTMLInputElement);
const error = find("#study-error", HTMLElement);

/** Call it once the fields are built. What was typed before stays. */
export function offerVaried() {
  if (!rows.children.length) {
    addRow("buffer.kind", "ring, per");
    section.addEventListener("input", refresh);
    find("#vary-more", HTMLElement).onclick = () => {
      const unused = keys().filter((key) => !readVaried().has(key));
      addRow(unused.find((key) => key === "buffer.capacity") ?? unused[0], "").focus();
      refresh();
    };
  }
  refresh();
}

function keys() {
  return [...fields.keys()].filter((key) => !NOT_TO_VARY.includes(key));
}

/**
 * @param {string} key
 * @param {string} value
 */
function addRow(key, value) {
  const setting = make("select", { ariaLabel: "Setting to vary" });
  setOptions(
    setting,
    keys().map((each) => [each, each]),
  );
  setting.value = key;
  const values = make("input", { type: "text", value, spellcheck: false, ariaLabel: "Its values" });
  values.setAttribute("aria-describedby", "study-error study-size");
  setting.oninput = () => {
    values.value = "";
  };
  const remove = button("Remove", () => {
    row.remove();
    find("#vary-more", HTMLElement).focus();
    refresh();
  });
  const row = make("div", {}, setting, values, remove);
  rows.append(row);
  return setting;
}

function controls() {
  return [...rows.children].map((row) => ({
    setting: find("select", HTMLSelectElement, row),
    values: find("input", HTMLInputElement, row),
    remove: find("button", HTMLButtonElement, row),
  }));
}

/** @returns {Map<string, unknown[]>} */
export function readVaried() {
  const varied = new Map();
  for (const { setting, values } of controls()) {
    const texts = (values.value.match(VALUE) ?? []).map((text) => text.trim()).filter(Boolean);
    const read = texts.map((text) => fields.get(setting.value)?.parse(text));
    varied.set(setting.value, [...(varied.get(setting.value) ?? []), ...read]);
  }
  return varied;
}

export function readSeeds() {
  return asNumber(seeds.value);
}

function refresh() {
  const [varied, count] = [readVaried(), readSeeds()];
  markVaried(varied);
  markStudyProblems([]);
  for (const { setting, values, remove } of controls()) {
    values.placeholder = fields.get(setting.value)?.examples ?? "";
    remove.hidden = rows.children.length === 1;
  }
  const arms = [...varied.values()].reduce((product, { length }) => product * length, 1);
  const size = typeof count === "number" &&
    arms && [
      `${counted(arms, "combination")} × ${counted(count, "seed")} = ${counted(arms * count, "run")}.`,
      count < 5 ? "So few seeds can seldom show a difference." : "",
    ];
  setText(
    find("#study-size", HTMLElement),
    size ? size.join(" ") : "Put commas between the values.",
  );
}

/**
 * @param {Problem[]} problems
 * @returns {Problem[]} those that belong to other fields
 */
export function markStudyProblems(problems) {
  /** @param {Problem} problem */
  const inputOf = ({ field }) => {
    if (field === "seeds") return seeds;
    const row = controls().find(({ setting, values }) =>
      field === "vary" ? !values.value.trim() : `${field}.`.startsWith(`${setting.value}.`),
    );
    return row?.values ?? (field === "vary" ? controls()[0].values : undefined);
  };
  const own = problems.filter(inputOf);
  for (const input of section.querySelectorAll("input")) {
    input.ariaInvalid = String(own.some((problem) => inputOf(problem) === input));
  }
  const texts = own.map(({ field, message }) =>
    field === "vary" ? message : `${field}: ${message}`,
  );
  setText(error, texts.join(" "));
  if (own.length) inputOf(own[0])?.focus();
  return problems.filter((problem) => !own.includes(problem));
}
