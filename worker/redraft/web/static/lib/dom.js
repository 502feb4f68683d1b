// Building the page. Strings only ever become text nodes, so no text can become markup.

export function el(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  node.classList.add(...classes.filter(Boolean));
  const { dataset, ...own } = properties;
  Object.assign(node.dataset, dataset);
  return Object.assign(children.length ? fill(node, ...children) : node, own);
}

export function fill(node, ...children) {
  const parts = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child || child === 0) parts.append(child);
  node.replaceChildren(parts);
  return node;
}

// As `fill`, but what is already there is kept and patched, so the focus and a click under way
// survive. Give a child `dataset.key` if it may move among its siblings.
export function update(node, ...children) {
  const focused = node.contains(document.activeElement) && document.activeElement;
  patchChildren(node, fill(el("div"), ...children));
  if (focused && (!focused.isConnected || focused.disabled)) holdFocus(node);
  else if (focused && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

export function holdFocus(node) {
  node.tabIndex = -1;
  node.focus({ preventScroll: true });
}

// A control is never patched into another one, which would then get its click.
function identity(node) {
  const label = node.matches?.("button, a") ? node.textContent : "";
  return `${node.nodeName} ${node.dataset?.key ?? label}`;
}

function patchChildren(old, fresh) {
  const unused = Map.groupBy(old.childNodes, identity);
  const wanted = [...fresh.childNodes].map((node) => patch(unused.get(identity(node))?.shift(), node));
  for (const node of [...unused.values()].flat()) node.remove();
  wanted.forEach((node, n) => old.childNodes[n] === node || old.insertBefore(node, old.childNodes[n] ?? null));
}

function patch(old, fresh) {
  if (!old) return fresh;
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue; // The user opens a fold.
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of ["onclick", "onchange", "checked"]) if (name in fresh) old[name] = fresh[name];
  patchChildren(old, fresh);
  return old;
}

export function setTitle(...parts) {
  document.title = [...parts.filter(Boolean), "redraft"].join(" · ");
}

export const badge = (text, tone = text) => el(`span.badge.${tone}`, {}, text);
export const labelled = (text, control, hint) =>
  el("label.field", {}, el("span", {}, text), control, hint && el("small", {}, hint));
export const checkbox = (text, properties) =>
  el("label.check", {}, el("input", { type: "checkbox", ...properties }), text);
export const select = (choices, properties = {}) =>
  el("select", properties, Object.entries(choices).map(([value, text]) => el("option", { value }, text)));
