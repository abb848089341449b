"use strict";
// Users' text enters the page only through textContent and the canvas.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function unpack(text, Type) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
  return new Type(bytes.buffer);
}

const PALETTE = [
  0x3b6fd4, 0xf08c1a, 0x2fa36b, 0xe0474c, 0x8e5bd0, 0x17b3c4,
  0xe06bb5, 0x9c6644, 0xa9b42a, 0x1d3f7a, 0xe8c400, 0x7a1f4b,
];
const GREY = 0xb4bcc8;
const MOST_EDGES_WHILE_MOVING = 3000;
const { names } = data;
const folded = names.map((name) => name.toLowerCase());
const points = unpack(data.points, Float32Array);
const nearest = unpack(data.nearest, Uint32Array);
const scores = unpack(data.scores, Float32Array);
const edges = data.edges === null ? null : unpack(data.edges, Uint32Array);
const perNode = nearest.length / names.length;
const canvas = byId("map");
const pen = canvas.getContext("2d");
const dots = document.createElement("canvas");

const view = { x: 0, y: 0, zoom: 1 };
let colouring, codes, image;
let selected = -1;
let frame = 0;
let rest = 0;

const colourOf = (code) => PALETTE[code] ?? GREY;
const asCss = (colour) => "#" + colour.toString(16).padStart(6, "0");
const unit = () => 0.48 * Math.min(canvas.width, canvas.height) * view.zoom;
const nearestTo = (node) => Array.from(nearest.subarray(node * perNode, (node + 1) * perNode));

function place(x, y) {
  return [canvas.width / 2 + (x - view.x) * unit(), canvas.height / 2 + (y - view.y) * unit()];
}
const placeOf = (node) => place(points[2 * node], points[2 * node + 1]);

// Writing pixels is many times quicker than asking the canvas for 100,000 circles.
function drawDots() {
  const { width, height } = canvas;
  const pixels = new Uint32Array(image.data.buffer).fill(0);
  const radius = devicePixelRatio * Math.min(4, Math.max(0.8, 110 * Math.sqrt(view.zoom / names.length)));
  const reach = Math.floor(radius);
  const stamp = [];
  for (let dy = -reach; dy <= reach; dy++)
    for (let dx = -reach; dx <= reach; dx++)
      if (dx * dx + dy * dy <= radius * radius + 0.5) stamp.push(dy * width + dx);
  const inks = [...PALETTE, GREY].map((c) => 0xff000000 | ((c & 255) << 16) | (c & 0xff00) | (c >> 16));
  const [left, top] = place(0, 0);
  const scale = unit();
  for (let node = 0; node < names.length; node++) {
    const x = Math.round(left + points[2 * node] * scale);
    const y = Math.round(top + points[2 * node + 1] * scale);
    if (x < reach || y < reach || x >= width - reach || y >= height - reach) continue;
    const ink = inks[Math.min(codes[node], PALETTE.length)];
    for (let at = 0; at < stamp.length; at++) pixels[y * width + x + stamp[at]] = ink;
  }
  dots.getContext("2d").putImageData(image, 0, 0);
  pen.drawImage(dots, 0, 0);
}

function drawLine(from, to) {
  pen.beginPath();
  pen.moveTo(...placeOf(from));
  pen.lineTo(...placeOf(to));
  pen.stroke();
}

function drawRing(x, y, radius) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.stroke();
}

function draw(isAtRest) {
  pen.clearRect(0, 0, canvas.width, canvas.height);
  pen.lineWidth = 1;
  if (edges) {
    pen.strokeStyle = "#8793a5";
    drawRing(...place(0, 0), unit());
    pen.strokeStyle = "#8793a555";
    if (isAtRest || edges.length <= 2 * MOST_EDGES_WHILE_MOVING)
      for (let at = 0; at < edges.length; at += 2) drawLine(edges[at], edges[at + 1]);
  }
  drawDots();
  if (selected < 0) return;
  pen.strokeStyle = "#1c2430";
  pen.lineWidth = devicePixelRatio;
  for (const other of nearestTo(selected)) {
    drawLine(selected, other);
    drawRing(...placeOf(other), 4 * devicePixelRatio);
  }
  drawRing(...placeOf(selected), 9 * devicePixelRatio);
}

function redraw() {
  frame ||= requestAnimationFrame(() => {
    frame = 0;
    draw(false);
  });
  clearTimeout(rest);
  if (edges) rest = setTimeout(draw, 250, true);
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function entry(tag, code, name, number) {
  const swatch = element("span", "swatch");
  swatch.style.background = asCss(colourOf(code));
  const made = element(tag, "", swatch, element("span", "name", name), element("span", "number", number));
  made.title = name;
  return made;
}

function showList(heading, nodes, numberAt) {
  byId("heading").textContent = heading;
  const items = nodes.map((node, at) => {
    const button = entry("button", codes[node], names[node], numberAt(at));
    button.onclick = () => select(node, true);
    return element("li", "", button);
  });
  byId("list").replaceChildren(...items);
}

function select(node, bringIntoView) {
  selected = node;
  if (node < 0) showList("", []);
  else {
    const heading = `Nearest to ${names[node]}, by ${data.decoder.replace("-", " ")}`;
    showList(heading, nearestTo(node), (at) => scores[node * perNode + at].toPrecision(3));
    if (bringIntoView && view.zoom > 1) [view.x, view.y] = points.subarray(2 * node);
  }
  redraw();
}

function search() {
  const text = byId("search").value.trim().toLowerCase();
  if (!text) return select(selected);
  const found = [];
  folded.forEach((name, node) => name.includes(text) && found.push(node));
  found.sort((a, b) => names[a].length - names[b].length);
  showList(`${found.length.toLocaleString("en")} found`, found.slice(0, 10), () => "");
}

function colourBy(choice) {
  colouring = data.colourings[choice];
  codes = unpack(colouring.codes, Uint32Array);
  const counts = new Array(Math.min(colouring.names.length, PALETTE.length + 1)).fill(0);
  for (const code of codes) counts[Math.min(code, PALETTE.length)]++;
  const nameOf = (code) => (code < PALETTE.length ? colouring.names[code] : "others");
  const items = counts.map((count, code) => entry("li", code, nameOf(code), count.toLocaleString("en")));
  byId("legend").replaceChildren(...items);
  select(selected);
}

function pointOf(event) {
  const x = event.offsetX * devicePixelRatio - canvas.width / 2;
  const y = event.offsetY * devicePixelRatio - canvas.height / 2;
  return [view.x + x / unit(), view.y + y / unit()];
}

function nodeAt(event) {
  const [x, y] = pointOf(event);
  let best = -1;
  let least = ((10 * devicePixelRatio) / unit()) ** 2;
  for (let node = 0; node < names.length; node++) {
    const square = (points[2 * node] - x) ** 2 + (points[2 * node + 1] - y) ** 2;
    if (square < least) [best, least] = [node, square];
  }
  return best;
}

function hover(event) {
  const node = nodeAt(event);
  const tip = byId("tip");
  tip.hidden = node < 0;
  if (node < 0) return;
  tip.textContent = `${names[node]} · ${colouring.title}: ${colouring.names[codes[node]]}`;
  tip.style.left = Math.min(event.offsetX + 12, canvas.clientWidth - tip.offsetWidth) + "px";
  tip.style.top = Math.min(event.offsetY + 12, canvas.clientHeight - tip.offsetHeight) + "px";
}

let grip = null;
canvas.onpointerdown = (event) => {
  grip = { point: pointOf(event), x: event.offsetX, y: event.offsetY, hasMoved: false };
  canvas.setPointerCapture(event.pointerId);
};
canvas.onpointermove = (event) => {
  if (!grip) return hover(event);
  grip.hasMoved ||= Math.hypot(event.offsetX - grip.x, event.offsetY - grip.y) > 3;
  holdAt(grip.point, event);
};
canvas.onpointerup = (event) => {
  if (grip && !grip.hasMoved) select(nodeAt(event));
  grip = null;
};
canvas.onpointerleave = () => (byId("tip").hidden = true);

function holdAt(point, event) {
  const [x, y] = pointOf(event);
  view.x += point[0] - x;
  view.y += point[1] - y;
  byId("tip").hidden = true;
  redraw();
}

function zoom(event) {
  event.preventDefault();
  const point = pointOf(event);
  view.zoom = Math.min(5000, Math.max(0.5, view.zoom * Math.exp(-event.deltaY / 400)));
  holdAt(point, event);
}

function resize() {
  canvas.width = dots.width = Math.max(1, canvas.clientWidth * devicePixelRatio);
  canvas.height = dots.height = Math.max(1, canvas.clientHeight * devicePixelRatio);
  image = new ImageData(canvas.width, canvas.height);
  redraw();
}

canvas.addEventListener("wheel", zoom, { passive: false });
byId("reset").onclick = () => {
  Object.assign(view, { x: 0, y: 0, zoom: 1 });
  redraw();
};
byId("search").oninput = search;
byId("search").onkeydown = (event) => {
  if (event.key === "Enter") byId("list").querySelector("button")?.click();
};
byId("colouring").append(...data.colourings.map(({ title }) => new Option(title)));
byId("colouring").onchange = (event) => colourBy(event.target.selectedIndex);
resize();
colourBy(0);
new ResizeObserver(resize).observe(canvas);
