// Polls the console's state, and hands it to each part of the page.

import {request} from "./api.js";
import {pause} from "./dom.js";
import {watchEpisodes} from "./episodes.js";
import {showFrozen, showLive} from "./live.js";
import {showLost, showStatus} from "./status.js";
import {sendKeys, showNoSteering, showSteering} from "./steering.js";
import {showTrial} from "./trial.js";

const STALE_SECONDS = 2;

function show(state) {
  document.body.classList.remove("stale");
  showStatus(state);
  showLive(state);
  showSteering(state);
  showTrial(state.trial);
}

function showStale(cause) {
  document.body.classList.add("stale");
  showLost(cause);
  showFrozen();
  showNoSteering();
}

async function watchState() {
  for (; ; await pause(100)) {
    const state = await request("/state", undefined, STALE_SECONDS).catch(error => ({lost: error.message}));
    if (state.lost || state.age > STALE_SECONDS) showStale(state.lost ?? "The console has stalled.");
    else if (state.status) show(state);  // It is empty until the console has noticed that someone watches.
  }
}

watchState();
watchEpisodes();
sendKeys();
