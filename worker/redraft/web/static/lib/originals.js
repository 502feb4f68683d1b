// The Word files that were sent from this browser. Their edits are written into them afterwards.

import { isOld } from "./storage.js";

const answer = (request) => new Promise((resolve, reject) => {
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});

async function files() {
  const opening = indexedDB.open("redraft");
  opening.onupgradeneeded = () => opening.result.createObjectStore("originals", { keyPath: "sha256" });
  return (await answer(opening)).transaction("originals", "readwrite").objectStore("originals");
}

// A failure is no loss: the user is asked for a file that cannot be found.
export async function keepOriginal(sha256, file) {
  try {
    const content = new Blob([await file.arrayBuffer()]); // A File would follow later changes on disk.
    const store = await files();
    for (const old of (await answer(store.getAll())).filter(isOld)) store.delete(old.sha256);
    await answer(store.put({ sha256, content, savedAt: Date.now() }));
  } catch {}
}

export const findOriginal = (sha256) =>
  files().then(async (store) => (await answer(store.get(sha256)))?.content).catch(() => undefined);
