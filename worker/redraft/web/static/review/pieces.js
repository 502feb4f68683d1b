// Cutting a passage into unchanged text, changes and notes, in reading order.

// The server counts code points, and JavaScript counts the halves of some.
function unitOffsets(text) {
  if (!/[\u{10000}-\u{10FFFF}]/u.test(text)) return (offset) => offset;
  const offsets = [0];
  for (const letter of text) offsets.push(offsets.at(-1) + letter.length);
  return (offset) => offsets[offset];
}

export function inUnits({ text, changes, place }, marks = []) {
  const at = unitOffsets(text);
  return {
    text,
    place,
    changes: changes.map((change) => ({ ...change, start: at(change.start), end: at(change.end) })),
    marks: marks.map((mark) => ({ ...mark, start: at(mark.range[0]), end: at(mark.range[1]) })),
  };
}

// A piece has `text` or a `change`, with the `kind` of any mark over it. Or it has a mark's `note`.
export function* piecesOf({ text, changes, marks }) {
  const coming = marks.toSorted((one, other) => one.start - other.start).reverse();
  let [open, at, next] = [[], 0, 0];
  while (at < text.length || next < changes.length) {
    const change = changes[next]?.start === at && changes[next++];
    while (coming.length && coming.at(-1).start < Math.max(change ? change.end : 0, at + 1)) open.push(coming.pop());
    const edges = [changes[next]?.start, coming.at(-1)?.start, ...open.map((mark) => mark.end)];
    const end = change ? change.end : Math.min(text.length, ...edges.filter((edge) => edge > at));
    yield { change, text: !change && text.slice(at, end), kind: open[0]?.kind, isFirst: !at, isLast: end === text.length };
    at = end;
    for (const note of open) if (note.end <= at) yield { note };
    open = open.filter((mark) => mark.end > at);
  }
  for (const note of [...open, ...coming]) yield { note };
}

export function withChanges({ text, changes }, isTaken) {
  const parts = [];
  let at = 0;
  for (const change of changes.filter(isTaken)) {
    parts.push(text.slice(at, change.start), change.after);
    at = change.end;
  }
  return parts.join("") + text.slice(at);
}
