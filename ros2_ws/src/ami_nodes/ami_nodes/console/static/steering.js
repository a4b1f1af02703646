// Steering by keyboard. The arm moves only while these messages keep coming, so a frozen or lost page lets go by itself.

import {request, say} from "./api.js";
import {$, pause, setText} from "./dom.js";

const AXES = ["WS", "AD", "RF", "LJ", "IK", "QE"];
const browser = crypto.getRandomValues(new Uint32Array(2)).join("-");
const down = new Set();
let gripperPressed = false, enabled = false;

export function showSteering({mode, status, steered_from}) {
  enabled = mode === "teleoperation" || mode === "policy";
  const held = down.has("Space"), isOurs = steered_from === browser, inControl = held && isOurs && status.steering;
  $("keys").hidden = !enabled;
  $("steering").className = inControl ? "held" : held ? "level1" : "";
  if (inControl) setText($("steering"), "You are steering.");
  else if (steered_from && !isOurs) setText($("steering"), "Another browser is steering.");
  else if (held) setText($("steering"), `Space is held, but you are not steering. ${status.warnings[0] ?? status.advice}`);
  else setText($("steering"), `Hold Space, the dead-man key, to ${mode === "policy" ? "take over" : "steer"}.`);
}

export function showNoSteering() {
  $("steering").className = "";
  setText($("steering"), "The keys reach nothing.");
}

export async function sendKeys() {
  for (let wasHeld = false; ; await pause(30)) {
    const held = down.has("Space"), gripper = held && gripperPressed;
    gripperPressed = false;
    if (!held && !wasHeld) continue;
    const axes = AXES.map(([plus, minus]) => held * (down.has(`Key${plus}`) - down.has(`Key${minus}`)));
    try {
      await request("/keys", {browser, axes, held, gripper}, 3);
      wasHeld = held;
    } catch (error) {
      if (held) say(`You are not steering: ${error.message}`, 2);
      down.clear();
      wasHeld = true;
    }
  }
}

addEventListener("keydown", event => {
  if (!enabled) return;
  if (event.code === "Space" || down.has("Space")) event.preventDefault();
  if (event.repeat) return;  // After a lost connection, only a fresh press steers again.
  down.add(event.code);
  gripperPressed ||= event.code === "KeyG";
});
addEventListener("keyup", event => {
  if (enabled && event.code === "Space") event.preventDefault();  // Or it would press the button that has the focus.
  down.delete(event.code);
});
addEventListener("blur", () => down.clear());
document.addEventListener("visibilitychange", () => down.clear());
