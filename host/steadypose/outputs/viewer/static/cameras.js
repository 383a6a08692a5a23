// Each camera's tile, and the close-up of one. Only those that can be seen are asked for.

import { $, GREY, actOn, fill, make, setFacts, setText, surface } from "./dom.js";

const MOST_TILES = 64;
const MAGNIFICATION = 3;
const READABLE_MS = 300; // between the errors of a moving scene
const MOST_LARGE_TILES = 12; // beside the scene
const [TINY_PX, LARGE_PX] = [120, 400]; // hairlines and square ends are much quicker to paint
const THIRDS = ["left", "middle", "right"];
const EMPTY = { lost: "Lost: it has stopped sending", absent: "Not connected", unplaced: "Not placed yet" };
const KEY = [
  ["sound", "sound"],
  ["suspect", "suspect: left out"],
  ["undecided", "undecided or blocked"],
  ["lost", "lost"],
  ["absent", "absent"],
];

function drawBones(pen, bones, pixels, scale) {
  pen.beginPath();
  for (const [a, b] of bones) {
    if (pixels[2 * a] === null || pixels[2 * b] === null) continue;
    pen.moveTo(scale * pixels[2 * a], scale * pixels[2 * a + 1]);
    pen.lineTo(scale * pixels[2 * b], scale * pixels[2 * b + 1]);
  }
  pen.stroke();
}

/** The 3D people in their colours, under what the camera found in white. It is magnified about any `focus`. */
function drawView(canvas, camera, tile, state, image, focus) {
  const { pen, width, height } = surface(canvas);
  const [across, down] = camera.size ?? (image ? [image.width, image.height] : [16, 9]);
  const scale = Math.min(width / across, height / down);
  const [wide, high] = [across * scale, down * scale];
  const gain = focus ? MAGNIFICATION : 1;
  pen.save();
  const within = (at, room, size) => {
    const reach = Math.max(size - room / gain, 0) / 2; // A click beside the picture magnifies its edge.
    return room / 2 - gain * Math.min(Math.max(at, room / 2 - reach), room / 2 + reach);
  };
  if (focus) pen.transform(gain, 0, 0, gain, within(focus[0], width, wide), within(focus[1], height, high));
  pen.translate((width - wide) / 2, (height - high) / 2);
  pen.beginPath();
  pen.rect(0, 0, wide, high);
  pen.clip();
  pen.fillStyle = "#07090c";
  pen.fill();
  if (image) pen.drawImage(image, 0, 0, wide, high);
  pen.font = `${wide > LARGE_PX ? 15 : 11}px system-ui, sans-serif`;
  for (const third of camera.walk ?? []) {
    const left = (THIRDS.indexOf(third) * wide) / 3;
    pen.fillStyle = "#3672e055";
    pen.fillRect(left + 1, 0, wide / 3 - 2, high);
    pen.fillStyle = "#fff";
    pen.fillText("walk here", left + wide / 6, high - 14);
  }
  const weight = Math.max(1, Math.max(wide, high) / 420) / Math.sqrt(gain);
  const colours = new Map(state.people.map((person) => [person.id, person.colour]));
  const isTiny = Math.max(wide, high) < TINY_PX;
  Object.assign(pen, { lineWidth: isTiny ? 1 : 2.6 * weight, lineCap: wide > LARGE_PX ? "round" : "butt" });
  for (const [place, pixels] of tile?.people.entries() ?? []) {
    pen.strokeStyle = colours.get(tile.ids[place]);
    drawBones(pen, state.opening.bones, pixels, scale);
  }
  Object.assign(pen, { lineWidth: 0.7 * weight, strokeStyle: "#fff" });
  if (!isTiny || camera.state !== "sound")
    for (const pixels of tile?.found ?? []) drawBones(pen, state.opening.bones, pixels, scale);
  pen.restore();
  if (image || isTiny || tile?.found.length || !EMPTY[camera.state]) return;
  Object.assign(pen, { fillStyle: state.opening.colours[camera.state], font: "11px system-ui, sans-serif" });
  pen.fillText(EMPTY[camera.state], width / 2, height / 2);
}

export class Cameras {
  all = [];
  #opened = null;
  #focus = null;
  #errors = new Map();
  #measuredAt = 0;
  #visible = new Set();
  #watcher = new IntersectionObserver((changes) => {
    for (const { target, isIntersecting } of changes)
      this.#visible[isIntersecting ? "add" : "delete"](target);
  });

  /** `onOpen` is told the camera of the close-up, or null. */
  constructor(onOpen) {
    this.onOpen = onOpen;
    $("#close").onclick = () => this.open(null);
    $("#previous-camera").onclick = () => this.#step(-1);
    $("#next-camera").onclick = () => this.#step(1);
    $("#close-up canvas").onclick = ({ offsetX, offsetY }) =>
      (this.#focus = this.#focus ? null : [offsetX, offsetY]);
    addEventListener("keydown", ({ key }) => key === "Escape" && this.#opened !== null && this.open(null));
  }

  open(name) {
    [this.#opened, this.#focus] = [name, null];
    this.onOpen(name);
  }

  wishes(isStill) {
    const measured = isStill || performance.now() > this.#measuredAt + READABLE_MS;
    if (measured) this.#measuredAt = performance.now();
    if (this.#opened !== null) return { measured, tiles: [this.#opened], picture: this.#opened };
    return { measured, tiles: [...this.#visible].slice(0, MOST_TILES).map((tile) => tile.dataset.camera) };
  }

  draw(state) {
    const { colours } = state.opening;
    const devices = new Map((state.panels.devices ?? []).map((it) => [it.name, it]));
    const placed = new Map((state.rig?.cameras ?? []).map((it) => [it.name, it]));
    this.all = [...new Set([...placed.keys(), ...devices.keys()])].map((name) => ({
      state: "absent",
      ...devices.get(name),
      ...placed.get(name),
      ...(state.down && { state: "unknown", brief: null, facts: [] }),
    }));
    const tiles = new Map(state.tiles.map((it) => [it.name, it]));
    for (const { name, error } of state.tiles) if (error !== undefined) this.#errors.set(name, error);
    const opened = this.all.find((it) => it.name === this.#opened);
    if (opened) this.#drawCloseUp(opened, tiles.get(opened.name), state);
    else if (this.#opened !== null) return this.open(null);

    const upright = this.all.filter(({ size = [1, 0] }) => size[1] > size[0]);
    $(".rig").classList.toggle("upright", 2 * upright.length > this.all.length);
    fill(
      $("#tiles"),
      this.all.map((it) => it.name),
      (names) => this.#tiles(names),
    );
    [...$("#tiles").children].forEach((element, place) => {
      const camera = this.all[place];
      const tile = tiles.get(camera.name);
      if (element.dataset.state !== camera.state) {
        element.dataset.state = camera.state;
        element.style.setProperty("--colour", colours[camera.state] ?? GREY);
      }
      setText(element.querySelector(".state"), camera.state);
      setText(element.querySelector(".brief"), camera.brief ?? "\u00a0");
      if (!this.#visible.has(element)) return;
      setText(element.querySelector(".error"), this.#error(tile));
      drawView(element.querySelector("canvas"), camera, tile, state);
    });
    fill($("#key"), colours, () => [
      ...KEY.map(([name, words]) => make("span", { className: "dot", colour: colours[name] }, words)),
      make(
        "span",
        {},
        "White: what a camera found. Colour: the 3D people, seen from it. px: the gap between them.",
      ),
    ]);
  }

  #tiles(names) {
    this.#watcher.disconnect();
    this.#visible.clear();
    const count = names.length;
    const [size, across] =
      count > MOST_LARGE_TILES ? ["small", 8] : count > 5 ? ["half", count / 2] : ["whole", count];
    $("#tiles").className = size;
    $("#tiles").style.setProperty("--across", Math.max(Math.ceil(across), 4));
    $("#tiles").style.setProperty("--large", count > 9 ? "200px" : count > 4 ? "280px" : "380px");
    return names.map((name) => {
      const tile = make(
        "div",
        { className: "tile", role: "button", data: { camera: name } },
        make("div", {}, make("b", { title: name }, name), make("span", { className: "state" })),
        make("canvas"),
        make("div", {}, make("small", { className: "brief" }), make("small", { className: "error" })),
      );
      this.#watcher.observe(tile);
      return actOn(tile, () => this.open(name));
    });
  }

  #drawCloseUp(camera, tile, state) {
    const picture = state.picture?.name === camera.name ? state.picture : {};
    $("#close-up").style.setProperty("--colour", state.opening.colours[camera.state] ?? GREY);
    $("#close-up").style.setProperty("--shape", (camera.size ?? [16, 9]).join(" / "));
    setText($("#close-name"), camera.name);
    setText($("#close-state"), camera.state);
    setText($("#excuse"), picture.excuse ? `No picture: ${picture.excuse}.` : "");
    setFacts($("#close-facts"), [["error", this.#error(tile) || "–"], ...(camera.facts ?? [])]);
    drawView($("#close-up canvas"), camera, tile, state, picture.image, this.#focus);
  }

  #error(tile) {
    const error = this.#errors.get(tile?.name) ?? null;
    return error === null ? "" : `${error.toFixed(1)} px`;
  }

  #step(by) {
    const place = this.all.findIndex((it) => it.name === this.#opened);
    this.open(this.all.at((place + by) % this.all.length).name);
  }
}
