// Asks the host for the newest state, draws it, and asks again. `state` is all that it has been told.

import { Cameras } from "./cameras.js";
import { Cards } from "./cards.js";
import { $, setText } from "./dom.js";
import { Events } from "./events.js";
import { drawHeader } from "./header.js";
import { Link } from "./link.js";
import { CROWD, Stage } from "./stage.js";
import { Takes } from "./takes.js";
import { Transport } from "./transport.js";

const STALE_MS = 1500; // a host that runs has a new scene each second at least
const FRAME_MS = 1000 / 30; // and twice that for a crowd, to spare a host on the same machine
const [SCREEN_MS, WATCH_MS, RETRY_MS] = [16, 100, 500];
const REFUSAL_MS = 8000;
const NOTHING = { people: [], tiles: [], hulls: [], picture: null };

let state = { ...NOTHING, panels: {}, opening: { colours: {} } };
let [view, earlierView] = ["scene", "scene"];
let [freshAt, wasDown, refusalTimer] = [performance.now(), false, 0];

const link = new Link();
const stage = new Stage();
const cameras = new Cameras((name) => show(name === null ? earlierView : "camera"));
const transport = new Transport();
const events = new Events((frame) => transport.go(frame));
const cards = new Cards(order);
const takes = new Takes();

/** Returns whether the host did it. */
async function order(request) {
  const { refusal } = (await link.order(request)) ?? { refusal: "the host did not answer" };
  setText($("#refusal"), refusal ? `That failed: ${refusal}.` : "");
  $("#refusal").hidden = !refusal;
  clearTimeout(refusalTimer);
  refusalTimer = setTimeout(() => ($("#refusal").hidden = true), REFUSAL_MS);
  return !refusal;
}

function show(wanted) {
  if (view !== "camera") earlierView = view;
  view = wanted;
  draw();
  if (view === "camera") scrollTo(0, 0);
}

function isDown() {
  return link.isCut || (state.opening.mode === "live" && performance.now() - freshAt > STALE_MS);
}

function draw() {
  const down = (wasDown = isDown());
  const shown = down ? { ...state, ...NOTHING, down, refused: link.refused } : state;
  const seen = (document.body.dataset.view = state.rig || view === "camera" ? view : "cameras");
  for (const tab of document.querySelectorAll("[data-show]")) {
    tab.ariaPressed = tab.dataset.show === seen;
    tab.disabled = !state.rig && tab.dataset.show !== seen;
  }
  cameras.draw(shown);
  drawHeader(shown, cameras);
  cards.draw(shown);
  takes.draw(shown);
  transport.draw(shown);
  events.draw(shown);
  if (seen === "scene" || seen === "floor") stage.draw(shown, seen === "floor");
}

async function take(answer, askedAt) {
  if (answer.picture?.jpeg) {
    const image = Object.assign(new Image(), { src: `data:image/jpeg;base64,${answer.picture.jpeg}` });
    answer.picture.image = await image.decode().then(
      () => image,
      () => null,
    );
  }
  if (answer.first) {
    state = { ...NOTHING };
    events.clear();
  }
  state = { ...state, ...answer };
  freshAt = askedAt - 1000 * (answer.age ?? 0);
  events.add(answer.events);
  transport.arrived(state);
  draw();
}

async function look() {
  const askedAt = performance.now();
  const answer = await link.ask({ ask: "look", ...cameras.wishes(transport.isIdle), ...transport.target() });
  if (!answer) return new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  await take(answer, askedAt);
  const period = state.people.length > CROWD ? 2 * FRAME_MS : FRAME_MS;
  const dueAt = askedAt + (transport.isIdle && !stage.orbit.isHeld ? WATCH_MS : period) - SCREEN_MS / 2;
  do
    await new Promise(requestAnimationFrame); // which also rests while the page is hidden
  while (performance.now() < dueAt && !transport.isWanted);
}

for (const tab of document.querySelectorAll("[data-show]")) tab.onclick = () => show(tab.dataset.show);
addEventListener("resize", draw);
setInterval(() => (isDown() || wasDown) && draw(), WATCH_MS);
for (;;) await look();
