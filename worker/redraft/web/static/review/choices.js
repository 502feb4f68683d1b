// Which of a job's changes the editor has accepted or rejected. The browser remembers them.

import { toast } from "../lib/controls.js";
import { isOld, local } from "../lib/storage.js";

const CHOICES = ["rejected", "accepted"];

export class Choices {
  #undoable = [];

  // `name` tells this result from any other. `onChange` gets the changes whose choice is new, or
  // nothing when another tab has chosen.
  constructor(name, onChange, signal) {
    for (const key of local.keys("choices:")) if (isOld(local.get(key) ?? {})) local.remove(key);
    Object.assign(this, { key: `choices:${name}`, onChange });
    this.#load();
    addEventListener("storage", ({ key }) => key?.endsWith(this.key) && (this.#load(), onChange()), { signal });
  }

  // Gives "accepted", "rejected" or undefined.
  of = ({ id }) => CHOICES[this.made[id]];

  choose(changes, choice) {
    this.#undoable.push(changes.map((change) => [change, this.made[change.id]]));
    for (const { id } of changes) this.made[id] = CHOICES.indexOf(choice);
    this.#save(changes);
  }

  // Gives the first change whose choice was taken back.
  undo() {
    const earlier = this.#undoable.pop() ?? [];
    for (const [{ id }, choice] of earlier) this.made[id] = choice;
    this.#save(earlier.map(([change]) => change));
    return earlier[0]?.[0];
  }

  #load() {
    this.made = local.get(this.key)?.made ?? {};
  }

  #save(changed) {
    const isSaved = local.set(this.key, { made: this.made, savedAt: Date.now() });
    if (!isSaved) toast("This browser has no room to keep your choices, so a reload would lose them.");
    this.onChange(changed);
  }
}
