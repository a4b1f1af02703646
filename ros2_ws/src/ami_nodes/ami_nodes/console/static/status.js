// The header, the warnings and the buttons. All of it is decided by the console, in status.py.

import {press, reviewQuestion} from "./api.js";
import {$, clear, element, fill, setRefusal, setText} from "./dom.js";
import {relabel} from "./episodes.js";

const buttons = [...document.querySelectorAll("[data-command]")];
let openEpisode = null;

function showHeadline(tone, title, advice) {
  $("state").dataset.tone = tone;
  setText($("state"), title);
  setText($("advice"), advice);
}

function showRecording(recording) {
  openEpisode = recording?.name;
  $("recording").hidden = !recording;
  document.body.classList.toggle("recording", Boolean(recording));
  if (recording) setText($("recording"), `● REC ${Math.floor(recording.seconds)} s`);
}

export function showStatus({task, simulated, status, recording}) {
  setText($("title"), `${task} · ${simulated ? "simulation" : "REAL ROBOT"}`);
  showHeadline(status.tone, status.title, status.advice);
  showRecording(recording);
  reviewQuestion(status.actions);
  fill($("warnings"), status.warnings, text => element("li", {}, text));
  $("arm").hidden = !status.actions.home;
  $("episode").hidden = !status.actions["episode/start"];
  for (const button of buttons) {
    const action = status.actions[button.dataset.command];
    button.hidden = !action;
    if (!action) continue;
    setText(button, action.label);
    setRefusal(button, action.refusal);
  }
}

export function showLost(cause) {
  showHeadline("bad", "No connection", `${cause} Nothing below is current.`);
  showRecording(null);
  clear($("warnings"));
  buttons.forEach(button => setRefusal(button, cause));
}

for (const button of buttons) {
  button.onclick = () => {
    const command = button.dataset.command, name = openEpisode;
    press(command, {undo: command === "episode/save" && (() => relabel(name, "discarded"))});
  };
}
$("stop").onclick = () => press("stop");
addEventListener("keydown", event => event.code === "Escape" && press("stop"));
// A clicked button gives up the focus, or the next Enter or Space would press it again.
addEventListener("click", event => event.detail && event.target.closest("button, summary")?.blur());
