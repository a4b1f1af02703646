// Small helpers for the document. Text from the graph or from a user only ever becomes text, never markup.

export const $ = id => document.getElementById(id);
export const pause = ms => new Promise(resolve => setTimeout(resolve, ms));
export const jpegUrl = base64 => `data:image/jpeg;base64,${base64}`;

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Unchanged text is left alone, so that it can be selected and a screen reader does not repeat it.
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

// Rebuilds the children only when `data` has changed, which would otherwise take the focus from them.
export function fill(target, data, build) {
  const key = JSON.stringify(data);
  if (target.filledWith === key) return;
  target.filledWith = key;
  target.replaceChildren(...data.map(build));
}

export const clear = target => fill(target, [], String);

// A refused button still takes the focus and a press, and then says why.
export function setRefusal(button, refusal) {
  Object.assign(button, {ariaDisabled: String(Boolean(refusal)), title: refusal});
}

export function choice(label, isChosen, onclick) {
  return element("button", {type: "button", ariaPressed: String(isChosen), onclick}, label);
}
