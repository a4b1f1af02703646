// The list of saved episodes, where each can be played, relabelled or discarded.

import {request, say} from "./api.js";
import {$, choice, element, fill, pause, setText} from "./dom.js";
import {play} from "./player.js";

async function refresh() {
  const {episodes} = await request("/episodes");
  const counts = new Map();
  episodes.filter(row => row.choices?.includes(row.outcome)).forEach(row => counts.set(row.outcome, 1 + (counts.get(row.outcome) ?? 0)));
  $("saved").hidden = !episodes.length;
  setText($("tally"), ["Episodes", ...[...counts].sort().map(([outcome, count]) => `${count} ${outcome}`)].join(" · "));
  fill($("episodes"), episodes, item);
}

export async function relabel(name, outcome, before) {
  try {
    await request("/label", {name, outcome});
    say(`${name} is now marked '${outcome}'.`, 0, before ? {Undo: () => relabel(name, before)} : {});
    await refresh();
  } catch (error) {
    say(error.message, 2);
  }
}

// A row with no `choices` has no file on the console's host.
function item({name, outcome, seconds, dropped, choices}) {
  const facts = [name.replace(/\.mcap$/, ""), seconds && `${seconds} s`, dropped && `${dropped} frames dropped`];
  const isChoice = choices?.includes(outcome);
  const text = element("span", {className: dropped ? "level1" : ""}, [...facts, !isChoice && outcome].filter(Boolean).join(", "));
  if (!choices) return element("li", {className: "row"}, text);
  const labels = choices.map(each => choice(each, each === outcome, () => relabel(name, each, isChoice && outcome)));
  return element("li", {className: "row"}, text, element("button", {onclick: () => play(name)}, "Play"),
    element("div", {className: "row choices"}, ...labels));
}

export async function watchEpisodes() {
  for (; ; await pause(1000)) await refresh().catch(() => {});  // The header says when the connection is lost.
}
