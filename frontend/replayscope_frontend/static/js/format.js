export const MISSING = "–";

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} value */
export function count(value) {
  return grouped.format(value);
}

/**
 * @param {number | null} value
 * @param {number} digits significant ones, though whole digits are never dropped
 */
export function number(value, digits = 3) {
  if (value === null) return MISSING;
  const size = Math.abs(value);
  let text;
  if (size !== 0 && (size < 1e-3 || size >= 1e7)) text = value.toExponential(digits - 1);
  else if (Number.isInteger(value) || size >= 10 ** (digits - 1)) text = count(value);
  else text = value.toPrecision(digits);
  return text.replaceAll("-", "−");
}

/** @param {number | null} share */
export function percent(share) {
  if (share === null) return MISSING;
  // Only an empty buffer is 0% full, and only a full one 100%.
  if (share > 0 && share < 0.01) return "<1%";
  return `${Math.floor(share * 100 + 1e-9)}%`;
}

/**
 * One line for an observation of any shape.
 * @param {unknown} value
 * @returns {string}
 */
export function observation(value) {
  if (value === null) return "NaN";
  if (typeof value === "number") return number(value);
  if (typeof value !== "object") return String(value);
  if (Array.isArray(value)) {
    if (value.some(Array.isArray)) return value.map(observation).join(" | ");
    if (value.every((each) => each === 0 || each === 1)) return value.join("");
    if (value.every(Number.isInteger)) return value.join(" ");
    return value.map(aligned).join(" ");
  }
  const parts = new Map(Object.entries(value).map(([key, part]) => [key, observation(part)]));
  if (parts.has("desired_goal") && parts.get("achieved_goal") === parts.get("observation")) {
    parts.delete("achieved_goal");
    if (parts.size === 2) return `${parts.get("observation")}  goal ${parts.get("desired_goal")}`;
  }
  return [...parts].map(([key, text]) => `${key}: ${text}`).join("  ");
}

/** @param {unknown} value */
function aligned(value) {
  const isPlain = typeof value === "number" && Math.abs(value) < 1e4;
  return (isPlain ? value.toFixed(3).replace("-", "−") : observation(value)).padStart(6);
}
