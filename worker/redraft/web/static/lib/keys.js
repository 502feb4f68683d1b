// Shortcuts of one key. None fires in a form or a dialog.

export function onKeys(actions, signal) {
  addEventListener("keydown", (event) => {
    const isTyping = event.target.closest("form, textarea, select, input:not([type=checkbox])");
    const isModified = event.ctrlKey || event.metaKey || event.altKey;
    if (Object.hasOwn(actions, event.key) && !(isTyping || isModified || document.querySelector("dialog"))) {
      event.preventDefault();
      actions[event.key]();
    }
  }, { signal });
}
