// What the operator reads and does: takes, repairs, zones, people, self-calibration and a run's totals.

import { $, fill, make, rgb, setFacts, setText } from "./dom.js";
import { zoneColour } from "./stage.js";

const DOUBLE_CLICK_MS = 600;

const line = (...parts) => make("li", {}, ...parts);

async function confirmed(question, verb) {
  const dialog = $("dialog");
  setText($("dialog p"), question);
  setText($("dialog .primary"), verb);
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => (dialog.onclose = resolve));
  return dialog.returnValue === "yes";
}

/** Shows a card only if there is something for it, and returns whether there is. */
function offer(selector, content) {
  return !($(selector).hidden = !content || content.length === 0);
}

export class Cards {
  #busyUntil = 0;
  #take = { name: "", file: "" }; // as the operator sees it

  /** `order` sends a request, and gives whether it was obeyed. */
  constructor(order) {
    this.order = order;
    $("#knock").onsubmit = (event) => {
      event.preventDefault();
      this.#once({ ask: "knock", name: $("#knock select").value });
    };
    $("#take").onsubmit = async (event) => {
      event.preventDefault();
      if (performance.now() < this.#busyUntil) return;
      const [{ name: running, file }, name] = [this.#take, $("#take input").value.trim()];
      if (running && !(await confirmed(`End “${running}” and start “${name}”?`, "End and start"))) return;
      if (await this.#once({ ask: "start", name, take: file })) $("#take").reset();
    };
    $("#stop").onclick = async () => {
      const { name, file } = this.#take;
      if (await confirmed(`Stop “${name}”?`, "Stop it")) this.order({ ask: "stop", take: file });
    };
  }

  async #once(request) {
    if (performance.now() < this.#busyUntil) return false;
    this.#busyUntil = performance.now() + DOUBLE_CLICK_MS;
    return this.order(request);
  }

  draw(state) {
    const { damage, knock, take, totals, reasons, repairs, calibration, joining, refused } = state.panels;
    this.#take = take ?? this.#take;
    if (offer("#joining", joining)) setText($("#joining pre"), joining);
    if (offer("#refused", refused))
      fill($("#refused ul"), refused, () => refused.map(([name, cause]) => line(make("b", {}, name), `: ${cause}.`)));
    if (offer("#damage", damage)) fill($("#damage ul"), damage, () => damage.map((it) => line(it)));
    if (offer("#knock", knock && state.rig)) this.#drawKnock(knock, state);
    if (offer("#take", take)) this.#drawTake(take, state.down);
    if (offer("#repairs", repairs)) this.#drawRepairs(repairs, state.down);
    if (offer("#zones", state.zones)) this.#drawZones(state);
    if (offer("#calibration", calibration)) this.#drawCalibration(calibration);
    if (offer("#totals", totals)) {
      offer("#reading", state.panels.reading);
      setFacts($("#totals dl"), totals);
      fill($("#reasons"), reasons, () =>
        reasons.map((it) => line(...it.map((words) => make("span", {}, words)))),
      );
    }
    this.#drawPeople(state);
  }

  #drawKnock({ ready }, { rig, down }) {
    fill(
      $("#knock select"),
      rig.cameras.map((it) => it.name),
      (names) => names.map((name, place) => make("option", { value: name, selected: place === 1 }, name)),
    );
    $("#knock button").disabled = down || !ready;
  }

  #drawTake({ name, continuous, failure, left }, down) {
    const recording = $("#recording");
    const activity = name ? `Recording “${name}”` : continuous ? "Recording continuously" : "Not recording.";
    setText(recording, down ? "Not known." : failure ? `Nothing is being written: ${failure}.` : activity);
    recording.className = failure ? "failed" : (name || continuous) && !down ? "dot" : "";
    setText($("#time-left"), left ? `room for ${left}` : "");
    $("#take .primary").disabled = Boolean(down);
    $("#stop").disabled = down || !name;
  }

  #drawRepairs(repairs, down) {
    const undo = async ({ name, revision }) => {
      const question = `Undo the last repair of ${name}? It goes back to the calibration that it had before.`;
      if (await confirmed(question, "Undo it")) this.order({ ask: "undo", name, revision });
    };
    fill($("#repairs ul"), [repairs, down], () =>
      repairs.map((it) =>
        line(
          make("span", {}, make("b", {}, it.name), " ", make("small", {}, it.account)),
          make("button", { disabled: down, onclick: () => undo(it) }, "Undo"),
        ),
      ),
    );
  }

  #drawZones({ zones, down }) {
    const rows = zones.map(({ name, state, people }) => [name, down ? "unknown" : state, people]);
    fill($("#zones ul"), rows, () =>
      rows.map(([name, state, people]) =>
        line(
          make("span", { className: "dot", colour: zoneColour(state) }, name),
          make("span", {}, state === "occupied" && people.length ? `person ${people.join(", ")}` : state),
        ),
      ),
    );
  }

  #drawCalibration({ share, needs }) {
    $("#progress").value = share;
    setText($("#calibrated"), `${Math.round(100 * share)}%`);
    setText($("#needs"), needs);
  }

  #drawPeople({ people, status = "blind", down }) {
    const none = down || status === "blind" ? "Not known." : "Nobody is in view.";
    const mark = ({ id, colour }) =>
      make("span", { className: "person dot", colour }, `person ${id}`, make("i"));
    fill($("#people p"), [none, ...people.map((it) => it.id)], () =>
      people.length ? people.map(mark) : [make("span", {}, none)],
    );
    $("#people p")
      .querySelectorAll("i")
      .forEach((swatch, place) => {
        const [upper, lower] = [0, 3].map((start) => rgb(people[place].outfit.slice(start, start + 3)));
        swatch.style.background = `linear-gradient(${upper} 50%, ${lower} 50%)`;
      });
  }
}
