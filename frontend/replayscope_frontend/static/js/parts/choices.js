import { make } from "../dom.js";

let groups = 0;

/**
 * Radio buttons in a strip.
 * @template {string} Value
 * @param {string} label
 * @param {Record<Value, string>} options each value's text; the first starts chosen
 * @param {(value: NoInfer<Value>) => void} onChoice
 */
export function segments(label, options, onChoice) {
  const name = `segments-${++groups}`;
  const values = /** @type {Value[]} */ (Object.keys(options));
  const inputs = values.map((value, index) =>
    make("input", { type: "radio", name, value, checked: !index, onchange: () => onChoice(value) }),
  );
  const labels = values.map((value, index) => make("label", {}, inputs[index], options[value]));
  return {
    element: make("fieldset", { className: "segments", ariaLabel: label }, ...labels),
    /** @param {Value} value */
    select(value) {
      inputs[values.indexOf(value)].checked = true;
    },
    /**
     * @param {Value} value
     * @param {string} reason empty if it can be chosen
     */
    forbid(value, reason) {
      const index = values.indexOf(value);
      inputs[index].disabled = reason !== "";
      labels[index].title = reason;
    },
  };
}

/**
 * @param {string} text
 * @param {() => void} onclick
 * @param {Partial<HTMLButtonElement>} properties
 */
export function button(text, onclick, properties = {}) {
  return make("button", { type: "button", onclick, ...properties }, text);
}

/**
 * @param {string} text
 * @param {HTMLElement} input
 */
export function labelled(text, input) {
  input.id ||= `input-${++groups}`;
  return make("span", { className: "labelled" }, make("label", { htmlFor: input.id }, text), input);
}

/**
 * @param {HTMLSelectElement} select
 * @param {[value: string, text: string][]} options
 */
export function setOptions(select, options) {
  select.replaceChildren(...options.map(([value, text]) => make("option", { value }, text)));
}
