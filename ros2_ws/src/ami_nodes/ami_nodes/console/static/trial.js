// Trials: the set-up, Run, and a verdict that counts only once it is confirmed.

import {press, say} from "./api.js";
import {$, choice, element, fill, setRefusal, setText} from "./dom.js";

const TYPING_MS = 800;  // A digit that more typing follows this soon was the beginning of a note.
const form = $("verdicts"), radios = [...form.elements.verdict];
const chosen = () => radios.find(radio => radio.checked);
const lightInWords = ([level, red, blue]) => `brightness ${level.toFixed(2)}, red ${red.toFixed(2)}, blue ${blue.toFixed(2)}`;
let phase = null, lastDigit = null;

export function showTrial(trial) {
  $("trial").hidden = !trial;
  phase = trial?.phase;
  if (!trial) return;
  const {done, total, message, refusal = "", setup = [], placement = "", light, first_light, light_differs, last} = trial;
  const arranging = phase === "setup", before = first_light ? ` At this condition's first trial: ${lightInWords(first_light)}.` : "";
  setText($("progress"), phase === "finished" ? `All ${total} trials are done` : `Trial ${done + 1} of ${total}`);
  fill($("setup"), setup, text => element("li", {}, text));
  setText($("placement"), arranging ? placement : "");
  setText($("light"), light && arranging ? `Light now: ${lightInWords(light)}.${before}` : "");
  $("light").className = light_differs ? "level1" : "muted";
  setText($("phase"), message);
  $("run").hidden = !arranging;
  setRefusal($("run"), refusal);
  form.hidden = !["running", "judging"].includes(phase);
  $("amend").hidden = !last || !form.hidden;
  const verdicts = radios.filter(radio => radio.value !== "void");
  fill($("amend").lastElementChild, verdicts.map(radio => [radio.value, radio.nextSibling.data.trim(), radio.value === last]),
    ([verdict, label, isChosen]) => choice(label, isChosen, () => press(`trial/amend/${verdict}`)));
}

function stopIfRunning() {
  if (phase === "running") press("stop");
}

// A character that is typed outside the note: a digit chooses a verdict, and anything else goes into the note.
function onCharacter(event) {
  const radio = radios.find(radio => radio.dataset.key === event.key);
  if (lastDigit && event.timeStamp - lastDigit.at < TYPING_MS) {
    radios.forEach(each => each.checked = each === lastDigit.replaced);
    $("note").value += lastDigit.key;
  } else if (radio) {
    event.preventDefault();
    lastDigit = {key: event.key, at: event.timeStamp, replaced: chosen()};
    radio.checked = true;
    return stopIfRunning();
  }
  lastDigit = null;
  $("note").focus();
  $("note").setSelectionRange($("note").value.length, $("note").value.length);
}

addEventListener("keydown", event => {
  if (!phase || event.ctrlKey || event.altKey || event.metaKey) return;
  const onControl = event.target.matches("button, summary, input");
  if (event.key === "Enter") {
    if (event.repeat) event.preventDefault();
    else if (!onControl && phase === "setup") $("run").click();
    else if (!onControl && !form.hidden) form.requestSubmit();
  } else if (event.key.length === 1 && !form.hidden && event.target !== $("note") && !(onControl && event.key === " ")) {
    if (!event.repeat) onCharacter(event);
  }
});

form.onsubmit = async event => {
  event.preventDefault();
  document.activeElement.blur();
  lastDigit = null;
  if (!chosen()) return say("Choose a verdict, and then confirm it.", 1);
  if (await press(`trial/${chosen().value}`, {note: $("note").value})) form.reset();
};
radios.forEach(radio => radio.onchange = stopIfRunning);
$("run").onclick = () => press("trial/run");
