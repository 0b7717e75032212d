// Draws the timeline and the memory charts on one time axis. Each draw costs a few steps a pixel,
// however many events there are. Names reach the page only through fillText and textContent.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const [charts, tip, selection] = ["charts", "tip", "selection"].map((id) => document.getElementById(id));
const LANE = 22;
const CHART = 96;
const FONT = "12px system-ui, sans-serif";
const KERNEL_HUES = [214, 265, 190, 322, 24, 238, 292];
const LIGHT_STYLES = new Set(["wait", "range", "call"]);
// Every array of the data is of triples that start with a time: (start, length, look) in a lane,
// and (time, in use, reserved) in a memory chart.
const STRIDE = 3;

const rows = [];
const hues = new Map();
const whole = extent();
let view = whole;
let gutter = 0;
let width = 0;
let colours = {};
let dragStart = null;
let drawIsQueued = false;

function extent() {
  let [from, to] = [Infinity, -Infinity];
  for (const lane of data.tracks.flatMap((track) => track.lanes)) {
    from = Math.min(from, lane[0]);
    to = Math.max(to, lane.at(-3) + lane.at(-2));
  }
  for (const { levels } of data.memory) {
    from = Math.min(from, levels[0]);
    to = Math.max(to, levels.at(-3));
  }
  const margin = Math.max((to - from) * 0.01, 100);
  return { from: Math.max(0, from - margin), to: to + margin };
}

const span = () => view.to - view.from;
const xOf = (time) => gutter + ((time - view.from) / span()) * (width - gutter);
const timeOf = (x) => view.from + ((x - gutter) / (width - gutter)) * span();

// The offset of the last triple that starts at or before `time`; negative if there is none.
function lastBefore(triples, time) {
  let [low, high] = [0, triples.length / STRIDE];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (triples[middle * STRIDE] <= time) low = middle + 1;
    else high = middle;
  }
  return (low - 1) * STRIDE;
}

function showTime(ns, precision = ns / 100) {
  const [unit, scale] = [["s", 1e9], ["ms", 1e6], ["us", 1e3]].find(([, size]) => ns >= size) ?? ["ns", 1];
  const digits = scale === 1 ? 0 : Math.ceil(-Math.log10(precision / scale) - 1e-9);
  return `${(ns / scale).toFixed(Math.min(Math.max(digits, 0), 9))} ${unit}`;
}

function showBytes(count) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(count, 1)) / 10));
  return `${(count / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

function ticks() {
  const least = (span() * 110) / (width - gutter);
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = Math.max(1, decade * [1, 2, 5, 10].find((factor) => factor * decade >= least));
  const times = [];
  for (let time = Math.ceil(view.from / step) * step; time <= view.to; time += step) times.push(time);
  return { times, step };
}

function colourOf([label, style]) {
  if (style !== "launch") return colours[style];
  if (!hues.has(label)) hues.set(label, KERNEL_HUES[hues.size % KERNEL_HUES.length]);
  return `hsl(${hues.get(label)} 58% 47%)`;
}

function fitted(pen, text, room) {
  let shown = text.slice(0, Math.floor(room / 3));
  while (shown && pen.measureText(shown).width > room) shown = shown.slice(0, Math.floor(shown.length * 0.9));
  return shown === text ? text : shown.length > 2 ? `${shown.slice(0, -2)}…` : "";
}

// Streams' names differ in their last digits.
function fittedByItsEnd(pen, text, room) {
  const reversed = (letters) => [...letters].reverse().join("");
  return reversed(fitted(pen, reversed(text), room));
}

function drawLane(pen, lane, top) {
  let at = Math.max(0, lastBefore(lane, view.from));
  while (at < lane.length && lane[at] <= view.to) {
    const left = Math.max(gutter, xOf(lane[at]));
    const right = Math.min(width, xOf(lane[at] + lane[at + 1]));
    const look = data.looks[lane[at + 2]];
    if (right >= gutter) {
      pen.fillStyle = colourOf(look);
      const length = right - left;
      pen.fillRect(length < 1 ? Math.floor(left) : left, top, Math.max(1, length - (length > 4)), LANE - 3);
      if (length > 24) {
        pen.fillStyle = LIGHT_STYLES.has(look[1]) ? "#1c2430" : "#fff";
        pen.fillText(fitted(pen, look[0], length - 8), left + 4, top + LANE / 2 - 1);
      }
    }
    // Of those that start in the same pixel, only the last can be any wider.
    at = Math.max(at + STRIDE, lastBefore(lane, timeOf(Math.floor(left) + 1)));
  }
}

function describeSlice(track, x, y) {
  const lane = track.lanes[Math.floor((y - 3) / LANE)];
  const at = lane ? lastBefore(lane, timeOf(x + 2)) : -1;
  if (at < 0 || lane[at] + lane[at + 1] < timeOf(x - 2)) return null;
  const [label, , details] = data.looks[lane[at + 2]];
  return `${label}\n${showTime(lane[at + 1])} from ${showTime(lane[at], span() / 1000)}\n${details}`;
}

// Each pixel shows the highest level in it, so that no spike is lost.
function drawMemory(pen, levels, highest) {
  let at = Math.max(0, lastBefore(levels, view.from));
  let current = [0, 0];
  for (let x = gutter; x < width; x++) {
    let [used, reserved] = x === gutter ? [0, 0] : current;
    for (const end = timeOf(x + 1); at < levels.length && levels[at] <= end; at += STRIDE) {
      current = [levels[at + 1], levels[at + 2]];
      used = Math.max(used, current[0]);
      reserved = Math.max(reserved, current[1]);
    }
    for (const [bytes, colour] of [[reserved, colours.reserved], [used, colours.used]]) {
      const height = bytes && Math.max(1, (bytes / highest) * (CHART - 12));
      pen.fillStyle = colour;
      pen.fillRect(x, CHART - 1 - height, 1, height);
    }
  }
  pen.fillStyle = colours.faint;
  pen.textAlign = "right";
  pen.fillText(showBytes(highest), gutter - 6, 12);
  pen.fillText("0", gutter - 6, CHART - 8);
}

function describeLevel({ name, levels }, x) {
  const at = lastBefore(levels, timeOf(x));
  if (at < 0) return null;
  const [used, reserved] = [levels[at + 1], levels[at + 2]].map(showBytes);
  return `${name} at ${showTime(timeOf(x), span() / 1000)}\n${used} in use\n${reserved} reserved`;
}

function drawAxis(pen) {
  const { times, step } = ticks();
  pen.fillStyle = colours.faint;
  for (const time of times) {
    const text = showTime(time, step);
    if (xOf(time) + pen.measureText(text).width + 4 < width) pen.fillText(text, xOf(time) + 4, 10);
  }
}

function drawRow({ canvas, name, height, paint }) {
  const pen = canvas.getContext("2d");
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = FONT;
  pen.textBaseline = "middle";
  pen.fillStyle = colours.line;
  pen.fillRect(0, height - 1, width, 1);
  for (const time of ticks().times) pen.fillRect(Math.round(xOf(time)), 0, 1, height);
  pen.fillStyle = colours.text;
  pen.fillText(fittedByItsEnd(pen, name, gutter - 8), 0, height === CHART ? CHART / 2 : LANE / 2 + 2);
  paint(pen);
  const steps = data.steps.filter((time) => time >= view.from && time <= view.to);
  if (paint === drawAxis || steps.length > (width - gutter) / 12) return;
  pen.strokeStyle = colours.faint;
  pen.setLineDash([2, 3]);
  for (const time of steps) {
    pen.moveTo(Math.round(xOf(time)) + 0.5, 0);
    pen.lineTo(Math.round(xOf(time)) + 0.5, height);
  }
  pen.stroke();
}

// Only rows in sight are drawn, as there can be thousands of streams.
function draw() {
  drawIsQueued = false;
  const style = getComputedStyle(document.documentElement);
  const names = ["text", "faint", "line", "copy", "wait", "range", "call", "compile", "mark", "failed", "used", "reserved"];
  colours = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
  width = Math.min(...["tracks", "memory"].map((id) => document.getElementById(id).clientWidth));
  gutter = Math.min(240, Math.floor(width / 3));
  for (const row of rows) row.canvas.style.width = `${width}px`;
  for (const row of rows) {
    const box = row.canvas.getBoundingClientRect();
    const frame = row.canvas.parentNode.getBoundingClientRect();
    if (box.bottom >= frame.top && box.top <= frame.bottom) drawRow(row);
  }
}

function redraw() {
  if (!drawIsQueued) requestAnimationFrame(draw);
  drawIsQueued = true;
}

function show(from, to) {
  const length = Math.min(Math.max(to - from, 50), whole.to - whole.from);
  const start = Math.min(Math.max(from, whole.from), whole.to - length);
  view = { from: start, to: start + length };
  tip.hidden = true;
  redraw();
}

const pan = (share) => show(view.from + share * span(), view.to + share * span());

function zoom(factor, centre = view.from + span() / 2) {
  show(centre - (centre - view.from) * factor, centre + (view.to - centre) * factor);
}

const xIn = (event) => Math.min(width, Math.max(gutter, event.clientX - charts.getBoundingClientRect().left));

function showTip(text, event) {
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text.trim();
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 24))}px`;
  tip.style.top = `${Math.max(0, Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4))}px`;
}

function addRow(canvas, name, height, paint, describe = () => null) {
  rows.push({ canvas, name, height, paint });
  canvas.style.height = `${height}px`;
  canvas.onpointermove = (event) =>
    showTip(event.offsetX >= gutter && dragStart === null && describe(event.offsetX, event.offsetY), event);
  canvas.onpointerleave = () => (tip.hidden = true);
  canvas.onpointerdown = (event) => (dragStart = event.button === 0 ? xIn(event) : null);
}

function addRows() {
  const canvasIn = (id) => document.getElementById(id).appendChild(document.createElement("canvas"));
  addRow(document.getElementById("axis"), "", 20, drawAxis);
  for (const track of data.tracks) {
    const paint = (pen) => track.lanes.forEach((lane, depth) => drawLane(pen, lane, 4 + depth * LANE));
    const height = track.lanes.length * LANE + 6;
    addRow(canvasIn("tracks"), track.name, height, paint, (x, y) => describeSlice(track, x, y));
  }
  for (const place of data.memory) {
    const most = (column) => place.levels.reduce((top, value, at) => (at % STRIDE === column && value > top ? value : top), 1);
    const add = (name, levels, highest) =>
      addRow(canvasIn("memory"), name, CHART, (pen) => drawMemory(pen, levels, highest), (x) => describeLevel(place, x));
    add(place.name, place.levels, most(2));
    // A pool's pages flatten a few small blocks, which then get a chart of their own.
    if (most(2) > 4 * most(1)) {
      add(`${place.name}, in use only`, place.levels.map((value, at) => (at % STRIDE === 2 ? 0 : value)), most(1));
    }
  }
}

function listen() {
  const showAll = () => show(whole.from, whole.to);
  document.getElementById("reset").onclick = charts.ondblclick = showAll;
  addEventListener("pointermove", (event) => {
    if (dragStart === null) return;
    selection.hidden = false;
    selection.style.top = `${rows[0].canvas.offsetTop}px`;
    selection.style.left = `${Math.min(dragStart, xIn(event))}px`;
    selection.style.width = `${Math.abs(xIn(event) - dragStart)}px`;
  });
  for (const type of ["pointerup", "pointercancel"]) {
    addEventListener(type, (event) => {
      const ends = [dragStart ?? xIn(event), xIn(event)].sort((a, b) => a - b);
      if (type === "pointerup" && ends[1] - ends[0] > 4) show(...ends.map(timeOf));
      dragStart = null;
      selection.hidden = true;
    });
  }
  charts.onwheel = (event) => {
    const sideways = event.deltaX || (event.shiftKey && event.deltaY);
    if (event.ctrlKey) zoom(1.004 ** event.deltaY, timeOf(xIn(event)));
    else if (sideways) pan(sideways / width);
    else return;
    event.preventDefault();
  };
  const keys = {
    "+": () => zoom(0.5),
    "=": () => zoom(0.5),
    "-": () => zoom(2),
    ArrowLeft: () => pan(-0.2),
    ArrowRight: () => pan(0.2),
    Escape: showAll,
  };
  charts.onkeydown = (event) => keys[event.key]?.();
  charts.addEventListener("scroll", redraw, true);
  addEventListener("resize", redraw);
  matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
}

if (data.tracks.length || data.memory.length) {
  document.getElementById("empty").hidden = true;
  document.getElementById("memory-heading").hidden = !data.memory.length;
  charts.hidden = false;
  addRows();
  listen();
  draw();
}
