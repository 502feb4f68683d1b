// The part of the form that says what to do: a pipeline, or a list of steps.

import { call } from "../lib/api.js";
import { button } from "../lib/controls.js";
import { el, fill, labelled, select } from "../lib/dom.js";
import { asText, inBrief } from "../lib/words.js";
import { isWord } from "../review/word.js";

const PRESETS = ["proofread", "shorten", "simplify", "formal", "markdown", "redact"];

export function stepsPart(draft, changed) {
  const list = el("ol.steps");
  const input = el("input", { id: "instruction", dir: "auto", placeholder: "Or type your own, then Enter" });
  const type = (text) => {
    draft.instruction = input.value = text;
    changed();
  };
  const draw = () => fill(list, draft.steps.map((step, n) => {
    const remove = () => (draft.steps.splice(n, 1), draw(), changed(), input.focus());
    return el("li", {}, el("span", { dir: "auto" }, asText(step)), button("×", remove, "", { ariaLabel: `Remove ${asText(step)}` }));
  }));
  const add = (step) => {
    if (step) draft.steps.push(step);
    draw();
    changed();
  };
  const addTyped = () => (add(input.value.trim()), type(""));
  input.value = draft.instruction;
  input.oninput = () => type(input.value);
  input.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    addTyped();
  };
  const translate = () => (addTyped(), type("translate:"), input.focus());
  const presets = PRESETS.filter((it) => it !== "markdown" || !isWord(draft.file));
  draw();
  return el("div.stack", {},
    el("label.field", { htmlFor: input.id }, el("span", {}, "Steps, applied in order")),
    list,
    el("div.row", {}, presets.map((it) => button(it, () => add(it), "chip")), button("translate…", translate, "chip")),
    input);
}

// It is hidden unless the fleet has pipelines, or the draft names one.
export function pipelinePart(draft, changed, signal) {
  const part = el("div.stack");
  const draw = (pipelines) => {
    const names = [...new Set([...Object.keys(pipelines), draft.fields.pipeline].filter(Boolean))];
    const choice = select({ "": "None", ...Object.fromEntries(names.map((it) => [it, it])) });
    const about = el("div.muted");
    const describe = () => fill(about, Object.hasOwn(pipelines, choice.value) && described(pipelines[choice.value]));
    choice.value = draft.fields.pipeline ?? "";
    choice.oninput = () => ((draft.fields.pipeline = choice.value), describe(), changed());
    describe();
    fill(part, labelled("Pipeline", choice), about).hidden = !names.length;
  };
  draw({});
  // Sending says what is wrong, if it still is by then.
  call("pipelines", { signal }).then(({ pipelines }) => draw(pipelines), () => {});
  return part;
}

function described(pipeline) {
  const line = ([name, value]) => el("li", {}, `${name}: ${inBrief(value, 200)}`);
  return [el("ul", {}, Object.entries(pipeline).map(line)), "Your own steps and options take the place of these. Your rules are added to its rules."];
}
