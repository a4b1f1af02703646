// Plays a recording's cameras together.

import {request, say} from "./api.js";
import {$, element, jpegUrl, setText} from "./dom.js";

const STEP_MS = 50;
let tracks = [], timer = null;

function draw() {
  const time = $("seek").valueAsNumber;
  for (const {name, camera, times, jpegs, figure} of tracks) {
    figure.firstChild.src = jpegUrl(jpegs[Math.max(0, times.findLastIndex(each => each <= time))]);
    setText(figure.lastChild, `${name}, ${camera}, ${time.toFixed(1)} of ${Number($("seek").max).toFixed(1)} s`);
  }
}

function setPlaying(playing) {
  clearInterval(timer);
  const seek = $("seek"), began = performance.now() / 1000 - seek.valueAsNumber;
  const advance = () => {
    seek.value = (performance.now() / 1000 - began) % (Number(seek.max) + .5);
    draw();
  };
  timer = playing ? setInterval(advance, STEP_MS) : null;
  setText($("pause"), playing ? "Pause" : "Resume");
}

export async function play(name) {
  say(`Loading ${name}.`);
  try {
    const cameras = await request(`/play/${encodeURIComponent(name)}`, undefined, 120);
    const figure = () => element("figure", {}, element("img", {alt: ""}), element("figcaption"));
    tracks = Object.entries(cameras).map(([camera, frames]) => ({name, camera, ...frames, figure: figure()}));
  } catch (error) {
    return say(error.message, 2);
  }
  say("");
  $("frames").replaceChildren(...tracks.map(track => track.figure));
  Object.assign($("seek"), {max: Math.max(...tracks.map(track => track.times.at(-1))), value: 0});
  $("player").hidden = false;
  $("player").scrollIntoView({block: "nearest"});
  setPlaying(true);
}

$("pause").onclick = () => setPlaying(!timer);
$("seek").oninput = () => {
  setPlaying(false);
  draw();
};
$("close").onclick = () => {
  setPlaying(false);
  $("player").hidden = true;
};
