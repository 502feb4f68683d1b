// What the browser remembers. Its storage may be full or switched off, which must break nothing.

const PREFIX = "redraft:";

function jsonStore(name) {
  const attempt = (action) => {
    try {
      return action(window[name]);
    } catch {
      return undefined;
    }
  };
  return {
    get: (key) => attempt((store) => JSON.parse(store.getItem(PREFIX + key))) ?? undefined,
    // Gives whether it was stored. If not, the old value goes, lest it pass for the new one.
    set(key, value) {
      const isStored = attempt((store) => (store.setItem(PREFIX + key, JSON.stringify(value)), true));
      if (!isStored) this.remove(key);
      return Boolean(isStored);
    },
    remove: (key) => attempt((store) => store.removeItem(PREFIX + key)),
    keys: (start) => (attempt(Object.keys) ?? [])
      .filter((key) => key.startsWith(PREFIX + start))
      .map((key) => key.slice(PREFIX.length)),
  };
}

export const local = jsonStore("localStorage");
export const ofThisTab = jsonStore("sessionStorage");

export const isOld = ({ savedAt }) => Date.now() - savedAt > 30 * 86_400_000;

// `crypto.randomUUID` is missing on a page that came without TLS.
export const randomId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, "0")).join("");
