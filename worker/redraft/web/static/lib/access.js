// Who the user is: the holder of the server's token, or the guest of one job's link.

import { ofThisTab } from "./storage.js";

// Tabs tell each other of the token, so that it is stored nowhere once the last is closed.
const otherTabs = new BroadcastChannel("redraft:token");
let listener;

export const access = {
  token: ofThisTab.get("token"),
  link: null,
  get isGuest() {
    return this.link !== null;
  },
};

function setToken(token, reason) {
  access.token = token;
  if (token) ofThisTab.set("token", token);
  else ofThisTab.remove("token");
  listener(reason);
}

export const forgetToken = (reason) => setToken(undefined, reason);

export function signIn(token) {
  otherTabs.postMessage({ token });
  setToken(token);
}

export function signOut() {
  otherTabs.postMessage({ hasSignedOut: true });
  forgetToken("You have signed out.");
}

// `action` is called when the token comes or goes, with any reason for its going.
export function onTokenChange(action) {
  listener = action;
  otherTabs.onmessage = ({ data }) => {
    if (!access.token) return data.token && setToken(data.token);
    if (data.asks) otherTabs.postMessage({ token: access.token });
    if (data.hasSignedOut) forgetToken("You have signed out in another tab.");
  };
  if (!access.token) otherTabs.postMessage({ asks: true });
}
