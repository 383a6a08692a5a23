// The floor, zones, cameras, people and hulls, painted from far to near. It needs no GPU.

import { $, GREY, fill, make, rgb, setText, surface } from "./dom.js";
import { Orbit } from "./orbit.js";

const COVERAGE = [
  { words: "Seen by one", fill: "#c8d0e00d", key: "#434a56" }, // each is painted over the last
  { words: "two", fill: "#3672e028", key: "#2a4573" },
  { words: "more cameras", fill: "#3672e034", key: "#3566bd" },
];
const MOST_GRID_LINES = 60;
const [LINE_PX, NARROW_PX] = [17, 480];
const RING_M = 0.38;
const NEAR_PX_A_M = 40;
export const CROWD = 12; // of more, only the cameras at fault and the people who are near are named

export const zoneColour = (state) => ({ occupied: "#5aaaff", empty: "#9aa4b4" })[state] ?? "#ffb300";

const triples = (numbers) =>
  Array.from({ length: numbers.length / 3 }, (_, n) => numbers.slice(3 * n, 3 * n + 3));

/** Adds a line through projected points to the path, unless one of them is behind the eye. */
function trace(pen, points, closed = false) {
  if (points.includes(null)) return;
  points.forEach(([x, y], place) => (place ? pen.lineTo(x, y) : pen.moveTo(x, y)));
  if (closed) pen.closePath();
}

function stroke(pen, points, colour, width, closed) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.beginPath();
  trace(pen, points, closed);
  pen.stroke();
}

/** Each is [text, [x, y], colour]. One that would hide an earlier one goes up to two lines higher. */
function drawLabels(pen, labels, right) {
  const taken = [];
  pen.font = "600 11px system-ui, sans-serif";
  for (let [text, [x, y], colour] of labels) {
    const half = pen.measureText(text).width / 2 + 5;
    if (x > 0 && x < right) x = Math.min(Math.max(x, half), right - half);
    const isFree = (at) =>
      !taken.some((it) => Math.abs(it.y - at) < LINE_PX && Math.abs(it.x - x) < it.half + half);
    y = Array.from({ length: 2 * LINE_PX }, (_, lift) => y - lift).find(isFree) ?? y;
    taken.push({ x, y, half });
    pen.beginPath();
    pen.roundRect(x - half, y - LINE_PX / 2, 2 * half, LINE_PX, 5);
    pen.fillStyle = "#0e1116cc";
    pen.fill();
    pen.fillStyle = colour;
    pen.fillText(text, x, y + 0.5);
  }
}

/** The projection of a polygon on the floor, less what is behind the eye. */
function onFloor(project, corners) {
  const kept = corners.flatMap((to, place) => {
    const from = corners.at(place - 1);
    const [before, after] = [from, to].map((it) => project.clearance(...it, 0) - 1e-3);
    const crossing = from.map((it, axis) => it + ((to[axis] - it) * before) / (before - after));
    return [...(before > 0 === after > 0 ? [] : [crossing]), ...(after > 0 ? [to] : [])];
  });
  return kept.map((it) => project(...it, 0));
}

function drawFloor(pen, project, { corner: [x, y], side, coverage }) {
  coverage.forEach((outlines, place) => {
    pen.beginPath();
    for (const outline of outlines) trace(pen, onFloor(project, outline), true);
    pen.fillStyle = COVERAGE[place].fill;
    pen.fill("evenodd");
  });
  pen.beginPath();
  for (let line = 0; line <= side; line += gridStep(side)) {
    trace(
      pen,
      onFloor(project, [
        [x + line, y],
        [x + line, y + side],
      ]),
    );
    trace(
      pen,
      onFloor(project, [
        [x, y + line],
        [x + side, y + line],
      ]),
    );
  }
  Object.assign(pen, { strokeStyle: "#ffffff17", lineWidth: 1 });
  pen.stroke();
}

const gridStep = (side) => 10 ** Math.max(Math.ceil(Math.log10(side / MOST_GRID_LINES)), 0);

// Each of these gives what there is to paint, as [pixels a metre there, a function that paints it].

function* cameraParts(pen, project, camera, colour) {
  const [centre, ...corners] = triples(camera.points).map((it) => project(...it));
  if (!centre) return;
  const foot = project(camera.points[0], camera.points[1], 0);
  yield [
    centre[2],
    () => {
      stroke(pen, [centre, foot], "#ffffff22", 1);
      for (const corner of corners) stroke(pen, [centre, corner], colour, 1.2);
      stroke(pen, corners, colour, 1.8, true);
      pen.fillStyle = `${colour}33`;
      pen.fill();
    },
  ];
}

/** A capsule is a line with round ends, and a lighter one along it where the light falls. */
function* personParts(pen, project, person, capsules) {
  const [ends, outfit] = [triples(person.ends).map((it) => project(...it)), triples(person.outfit)];
  for (const [place, [radius, wears]] of capsules.entries()) {
    const own = ends.slice(2 * place, 2 * place + 2);
    if (own.includes(null)) continue;
    const scale = (own[0][2] + own[1][2]) / 2;
    const [width, cloth] = [Math.max(2 * radius * scale, 1.5), outfit[wears].map((it) => 45 + 0.8 * it)];
    yield [
      scale,
      () => {
        stroke(pen, own, rgb(cloth, width > 3 ? 0.68 : 1), width);
        if (width > 3)
          stroke(
            pen,
            own.map(([x, y]) => [x - width / 9, y - width / 9]),
            rgb(cloth),
            width * 0.64,
          );
      },
    ];
  }
  const fingers = triples(person.fingers ?? []).map((it) => project(...it));
  for (let place = 0; place < fingers.length; place += 2) {
    const own = fingers.slice(place, place + 2);
    if (own.includes(null)) continue;
    yield [own[0][2], () => stroke(pen, own, rgb(outfit[2]), Math.max(0.016 * own[0][2], 1))];
  }
  const gaze = triples(person.gaze ?? []).map((it) => project(...it));
  if (gaze[0]) yield [gaze[0][2], () => stroke(pen, gaze, person.colour, 2)];
}

/** Only the faces that are turned to the eye, lit from above. */
function* hullParts(pen, project, { vertices, faces, colour }) {
  const points = triples(vertices);
  const seen = points.map((it) => project(...it));
  for (const face of triples(faces)) {
    const [a, b, c] = face.map((it) => seen[it]);
    if (!a || !b || !c || (b[0] - a[0]) * (c[1] - a[1]) > (b[1] - a[1]) * (c[0] - a[0])) continue;
    const [u, v] = [1, 2].map((end) => points[face[end]].map((it, axis) => it - points[face[0]][axis]));
    const normal = [u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]];
    const light = 0.7 + (0.2 * normal[2] + 0.15 * normal[0]) / (Math.hypot(...normal) || 1);
    yield [
      a[2],
      () => {
        pen.beginPath();
        trace(pen, [a, b, c]);
        Object.assign(pen, { fillStyle: rgb(colour, light), globalAlpha: 0.6 });
        pen.fill();
        pen.globalAlpha = 1;
      },
    ];
  }
}

const mean = (points) =>
  points[0].map((_, axis) => points.reduce((sum, it) => sum + it[axis], 0) / points.length);

export class Stage {
  #canvas = $("#stage canvas");
  orbit = new Orbit(this.#canvas);

  draw({ rig, people, hulls, zones = [], down, opening: { colours, capsules } }, isPlan) {
    const { pen, width, height } = surface(this.#canvas);
    const project = this.orbit.projection(rig, width, height, isPlan);
    const [parts, labels] = [[], []];
    const name = (text, point, lift, colour) =>
      point && labels.push([text, [point[0], point[1] - lift], colour]);
    drawFloor(pen, project, rig);
    for (const zone of zones) {
      const [corners, colour] = [onFloor(project, zone.corners), down ? GREY : zoneColour(zone.state)];
      stroke(pen, corners, colour, 1.5, true);
      pen.fillStyle = `${colour}26`;
      pen.fill();
      if (corners.length)
        name(zone.name, [mean(corners)[0], Math.max(...corners.map(([, y]) => y))], -10, colour);
    }
    for (const camera of rig.cameras) {
      parts.push(...cameraParts(pen, project, camera, colours[camera.state]));
      if (isPlan || rig.cameras.length <= CROWD || camera.state !== "sound") {
        name(camera.name, project(...camera.points), isPlan ? 28 : 18, colours[camera.state]);
      }
    }
    for (const person of people) {
      const known = triples(person.ends).filter(([x]) => x !== null);
      if (!known.length) continue;
      const [x, y] = mean(known);
      const around = Array.from({ length: 24 }, (_, n) => (n * Math.PI) / 12);
      const ring = around.map((it) => project(x + RING_M * Math.cos(it), y + RING_M * Math.sin(it), 0));
      stroke(pen, ring, person.colour, 1.5, true);
      pen.fillStyle = "#00000040";
      pen.fill();
      parts.push(...personParts(pen, project, person, capsules));
      const top = project(x, y + RING_M * isPlan, Math.max(...known.map((it) => it[2])) + 0.1);
      const word = width > NARROW_PX ? "person " : "";
      if (people.length <= CROWD) name(`${word}${person.id}`, top, 12, person.colour);
      else if (isPlan || top?.[2] > NEAR_PX_A_M) name(`${person.id}`, top, 12, person.colour);
    }
    for (const hull of hulls) for (const part of hullParts(pen, project, hull)) parts.push(part);
    for (const [, paint] of parts.sort(([a], [b]) => a - b)) paint();
    drawLabels(pen, labels.reverse(), width);

    setText($("#covered"), `Two or more cameras cover ${rig.covered.toFixed(0)} m² of this floor.`);
    fill($("#coverage-key"), gridStep(rig.side), (step) => [
      ...COVERAGE.map(({ words, key }) => make("span", { className: "dot", colour: key }, words)),
      make("span", {}, `Grid ${step} m`),
    ]);
  }
}
