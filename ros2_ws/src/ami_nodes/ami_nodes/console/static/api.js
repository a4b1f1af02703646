// Requests to the console, and the line that shows its answers.

import {$, element} from "./dom.js";

const headers = location.hash ? {Authorization: `Bearer ${location.hash.slice(1)}`} : {};

export async function request(path, body, seconds = 10) {
  const options = {headers, signal: AbortSignal.timeout(1000 * seconds), method: body ? "POST" : "GET", body: body && JSON.stringify(body)};
  const response = await fetch(path, options).catch(() => {
    throw new Error("The console does not answer.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.message);
  return answer;
}

let asked = null;

// `buttons` maps a label to what it does. A question is no modal dialog, since that would block Stop.
export function say(text, level = 0, buttons = {}) {
  asked = null;
  const offered = Object.entries(buttons).map(([label, onclick]) => element("button", {onclick}, label));
  $("answer").className = `level${level}`;
  $("answer").replaceChildren(text, ...offered);
  if (level) $("answer").scrollIntoView({block: "nearest"});
}

// Returns whether the command was carried out. `undo`, if given, is then offered beside the answer.
export async function press(command, {note = "", confirmed = false, undo} = {}) {
  say("");
  const {success, message, question} = await request("/press", {command, note, confirmed}).catch(error => ({message: error.message}));
  if (question) {
    say(question, 1, {Yes: () => press(command, {note, confirmed: true, undo}), No: () => say("")});
    asked = {command, question};
  } else {
    say(message, success ? 0 : 2, success && undo ? {Undo: undo} : {});
  }
  return Boolean(success);
}

// A question goes once it no longer applies, as when the arm has moved after all.
export function reviewQuestion(actions) {
  if (asked && actions[asked.command].question !== asked.question) say("");
}
