// The part of the form that says what a study varies, and on how many seeds.
/** @import { Problem } from "../types.js" */
import { find, make, setText } from "../dom.js";
import { counted } from "../format.js";
import { button, setOptions } from "../parts/choices.js";
import { asNumber } from "./field.js";
import { fields, markVaried } from "./fields.js";

const NOT_TO_VARY = ["name", "seed"];
const FEW_SEEDS = 5;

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
    const field = fields.get(setting.value);
    const typed = field?.type === "integer" ? withoutThousands(values.value) : values.value;
    const all = [
      ...(varied.get(setting.value) ?? []),
      ...split(typed).map((it) => field?.parse(it)),
    ];
    varied.set(setting.value, [...new Map(all.map((it) => [JSON.stringify(it), it])).values()]);
  }
  return varied;
}

/**
 * In "1,500, 20,000" the spaces tell the commas apart, and in "100,1,000" the leading zero does.
 * @param {string} text
 */
function withoutThousands(text) {
  const group = /,\s|;/.test(text) ? /(?<=\b\d{1,3}),(?=\d{3}\b)/g : /(?<=\d),(?=0\d\d\b)/g;
  return text.replace(group, "");
}

/**
 * A comma or a semicolon ends a value, unless it is within brackets or braces.
 * @param {string} text
 */
function split(text) {
  const values = [""];
  let depth = 0;
  for (const letter of text) {
    depth += Number("[{".includes(letter)) - Number("]}".includes(letter));
    if (depth <= 0 && ",;".includes(letter)) values.push("");
    else values[values.length - 1] += letter;
  }
  return values.map((value) => value.trim()).filter(Boolean);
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
  setText(find("#study-size", HTMLElement), sizeOf(varied, count));
}

/**
 * Says how the typed values were read, before hours are spent on them.
 * @param {Map<string, unknown[]>} varied
 * @param {number | string} seedCount
 */
function sizeOf(varied, seedCount) {
  const arms = [...varied.values()].reduce((product, { length }) => product * length, 1);
  if (!arms) return "Put commas between the values.";
  if (typeof seedCount !== "number" || !Number.isInteger(seedCount) || seedCount < 1) {
    return "Give a whole number of seeds.";
  }
  /** @param {unknown} value */
  const spelled = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const choices = [...varied.values()].map((values) => `(${values.map(spelled).join(" or ")})`);
  const ofBuffer = [...varied.keys()].filter((key) => key.startsWith("buffer."));
  return [
    `${choices.join(" × ")} × ${counted(seedCount, "seed")} = ${counted(arms * seedCount, "run")}.`,
    varied.has("buffer.kind") &&
      ofBuffer.length > 1 &&
      "Fewer, if a kind ignores a varied setting.",
    arms === 1 && "One combination has nothing to be compared with.",
    arms > 1 && seedCount < FEW_SEEDS && "So few seeds can seldom show a difference.",
  ]
    .filter(Boolean)
    .join(" ");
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
