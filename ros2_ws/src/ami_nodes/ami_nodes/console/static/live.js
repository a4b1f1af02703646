// The cameras, the chunk, the wrist load and the table of nodes.

import {$, clear, element, fill, jpegUrl, setText} from "./dom.js";

const CAMERA = '<svg><image width="100%" height="100%"/><image class="guide" width="100%" height="100%"/><polyline/></svg>';
const mm = metres => Math.round(1000 * metres);

function figureIn(container, name, markup, caption, {age, stale}) {
  let figure = [...container.children].find(child => child.dataset.name === name);
  if (!figure) {
    figure = container.appendChild(element("figure", {innerHTML: `${markup}<figcaption></figcaption>`}));
    figure.dataset.name = name;
  }
  figure.className = stale ? "stale" : "";
  figure.lastChild.className = stale ? "level2" : "";
  setText(figure.lastChild, stale ? `${name}: no image for ${age.toFixed(0)} s` : caption);
  return figure;
}

function showCamera(name, view, guide) {
  const svg = figureIn($("cameras"), name, CAMERA, `${name}, ${mm(view.age)} ms old`, view).firstChild;
  const [image, overlay, path] = svg.children;
  svg.setAttribute("viewBox", `0 0 ${view.size.join(" ")}`);
  image.setAttribute("href", jpegUrl(view.jpeg));
  path.setAttribute("points", view.path.join(" "));
  if (!guide) overlay.removeAttribute("href");
  else if (overlay.getAttribute("href") !== jpegUrl(guide)) overlay.setAttribute("href", jpegUrl(guide));
}

function gauge([name, value, limit, unit]) {
  const levels = {min: 0, max: limit, low: limit / 2, high: .8 * limit, optimum: 0, value: value ?? 0, ariaLabel: name};
  return element("div", {}, element("meter", levels), `${name} ${value ?? "–"} of ${limit} ${unit}`);
}

export function showLive({cameras, inputs, arm, loads, health, trial}) {
  for (const [name, view] of Object.entries(cameras)) showCamera(name, view, trial?.camera === name && trial.guide);
  for (const [name, view] of Object.entries(inputs)) {
    figureIn($("inputs"), name, '<img alt="">', `policy input: ${name}`, view).firstChild.src = jpegUrl(view.jpeg);
  }
  const [above, behind] = $("plan").querySelectorAll("polyline"), path = arm?.path ?? [];
  $("plan").hidden = Boolean(trial);
  above.setAttribute("points", path.map(([x, y]) => [-y, -x]).join(" "));
  behind.setAttribute("points", path.map(([, y, z]) => [-y, -z]).join(" "));
  fill($("loads"), loads.map(({name, value, limit, unit}) => [name, value && Math.max(0, Math.round(value)), limit, unit]), gauge);
  const armRow = arm ? [0, "arm", `TCP at ${arm.tcp.map(mm).join(", ")} mm, gripper ${mm(arm.width)} mm open`] : [2, "arm", "no joint states"];
  fill($("health"), [armRow, ...health], ([level, ...cells]) =>
    element("tr", {className: `level${level}`}, ...cells.map(text => element("td", {}, text))));
}

export function showFrozen() {
  for (const figure of [...$("cameras").children, ...$("inputs").children]) setText(figure.lastChild, `${figure.dataset.name}: not live`);
  clear($("loads"));
  clear($("health"));
}
