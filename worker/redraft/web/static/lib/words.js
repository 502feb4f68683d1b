// Numbers, money and times as they are shown.

export const number = (value) => Math.round(value).toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const capital = (text) => text.replace(/^\p{Ll}/u, (letter) => letter.toUpperCase());
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
export const sections = ({ done, total }) => `${number(done)} of ${number(total)} sections`;

// A request's value, cut off after `longest` characters.
export function inBrief(value, longest) {
  const text = [value].flat().map(asText).join(", ");
  return text.length > longest ? `${text.slice(0, longest).toWellFormed()}…` : text;
}

// A message that begins with the name of a file or a field keeps its spelling.
export const sentence = (text) => (/^\p{L}+ /u.test(text) ? capital(text) : text).replace(/(?<![.!?])$/, ".");

// Small sums get three digits, so that none reads as zero.
export const dollars = (value) => value.toLocaleString("en", {
  style: "currency", currency: "USD", maximumFractionDigits: 2,
  ...(value > 0 && value < 0.1 && { maximumSignificantDigits: 3 }),
});

export const dateTime = (at) => new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

export function duration(seconds) {
  const [size, unit] = [[86_400, "day"], [3600, "hour"], [60, "minute"]].find(([it]) => seconds >= 2 * it) ?? [1, "second"];
  return count(Math.round(seconds / size), unit);
}

export function usageInWords({ cost, calls, input_tokens, output_tokens }) {
  const work = `${count(input_tokens + output_tokens, "token")} in ${count(calls, "call")}`;
  return cost == null ? `${work}, at an unknown price` : `${dollars(cost)} for ${work}`;
}
