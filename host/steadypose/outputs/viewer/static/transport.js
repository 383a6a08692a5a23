// A replay's playhead. Frame numbers are those of the run's files, which may have gaps.

import { $, setText } from "./dom.js";

const LONGEST_PAUSE_S = 1; // playing skips what is left of a longer gap between frames
const KEYS = { ArrowLeft: -1, ArrowRight: 1 };
const REMEMBER_MS = 500; // between changes to the page's address, which browsers limit
const LEAP = 10; // frames, with shift

export class Transport {
  #playing = true;
  #span = null;
  #shown = null;
  #wanted = null; // a frame that has not been asked for yet
  #steps = 0; // and frames to go from there
  #time = null; // of the playhead, which moves between frames too
  #tick = 0;
  #byPointer = false; // whether a click, and not the Tab key, has placed the focus

  constructor() {
    $("#play").onclick = () => this.#toggle();
    $("#back").onclick = () => this.#step(-1);
    $("#on").onclick = () => this.#step(1);
    $("#slider").oninput = $("#frame").oninput = ({ target }) =>
      target.value && this.go(target.valueAsNumber);
    $("#frame").onfocus = () => (this.#playing = false);
    addEventListener("keydown", (event) => this.#press(event));
    addEventListener("pointerdown", () => (this.#byPointer = true));
    const remembered = location.hash.match(/^#frame=(\d+)$/);
    if (remembered) this.go(Number(remembered[1]));
    setInterval(() => this.#remember(), REMEMBER_MS);
  }

  get isIdle() {
    return Boolean(this.#span) && !this.#playing;
  }

  get isWanted() {
    return this.#wanted !== null || this.#steps !== 0;
  }

  go(frame) {
    [this.#playing, this.#wanted, this.#steps] = [false, frame, 0];
  }

  /** What to ask the host for. */
  target() {
    if (!this.#shown) return {};
    const [wanted, step, { frame, time }] = [this.#wanted, Math.sign(this.#steps), this.#shown];
    const [played, now] = [this.#time, performance.now()];
    const elapsed = Math.min((now - this.#tick) / 1000, LONGEST_PAUSE_S) * $("#speed").value;
    [this.#wanted, this.#time, this.#tick] = [null, null, now];
    if (wanted !== null) return { value: wanted };
    this.#steps -= step;
    if (step || !this.#playing) return { value: frame + step, ahead: step > 0 };
    if (frame >= this.#span[1].frame) return { value: this.#span[0].frame };
    if (played - time > LONGEST_PAUSE_S) return { value: frame + 1, ahead: true };
    return { field: "time", value: (this.#time = played + elapsed) };
  }

  arrived({ panels: { span }, frame, time }) {
    [this.#span, this.#shown] = span ? [span, { frame, time }] : [null, null];
    if (this.#time === null) [this.#time, this.#tick] = [time, performance.now()];
  }

  draw({ frame }) {
    if (($("footer").hidden = !this.#span)) return;
    setText($("#play"), this.#playing ? "Pause" : "Play");
    for (const input of [$("#slider"), $("#frame")]) {
      [input.min, input.max] = this.#span.map((it) => it.frame);
      if (!this.isWanted && !input.matches("#frame:focus, :active")) input.value = frame;
    }
  }

  /** The address holds the frame, so that a reload or a link goes to it. */
  #remember() {
    const hash = this.#shown && !this.isWanted && `#frame=${this.#shown.frame}`;
    if (hash && hash !== location.hash) history.replaceState(null, "", hash);
  }

  #toggle() {
    this.#playing = !this.#playing;
  }

  #step(frames) {
    this.#playing = false;
    this.#steps += frames;
  }

  #press(event) {
    const { key, target } = event;
    if (!this.#span || event.altKey || event.ctrlKey || event.metaKey || target.matches("#frame")) return;
    if (key === "Tab") this.#byPointer = false;
    if (key === " " && this.#byPointer) target.blur?.();
    if (key in KEYS) this.#step(KEYS[key] * (event.shiftKey ? LEAP : 1));
    else if (key === "Home" || key === "End") this.go(this.#span[Number(key === "End")].frame);
    else if (key === " " && (this.#byPointer || !target.matches("button, select, #routine"))) this.#toggle();
    else return;
    event.preventDefault();
  }
}
