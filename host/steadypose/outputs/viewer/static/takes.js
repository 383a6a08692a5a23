// The takes that a host has recorded, each with a link that replays it in a page of its own.

import { $, clockTime, fill, make } from "./dom.js";

const REFRESH_MS = 10_000;

export class Takes {
  #all = [];
  #file = null; // of the take that was being recorded when they were last listed
  #listedAt = 0;

  draw({ panels: { take }, down }) {
    if (take && !down && (take.file !== this.#file || performance.now() > this.#listedAt + REFRESH_MS)) {
      [this.#file, this.#listedAt] = [take.file, performance.now()];
      fetch(`/takes${location.search}`)
        .then(async (response) => (this.#all = await response.json()))
        .catch(() => {}); // The header says when the host is gone.
    }
    $("#takes").hidden = !take || !this.#all.length;
    const rows = this.#all.map(({ name, file, clock, bytes }) => [
      name,
      file,
      `${clockTime(clock)} · ${(bytes / 1e6).toFixed(1)} MB`,
    ]);
    fill($("#takes ul"), rows, () =>
      rows.map(([name, file, about]) => {
        const href = `/replay${location.search}&take=${encodeURIComponent(file)}`;
        const link = make("a", { href, target: "_blank", title: `Replay ${file}` }, name);
        return make("li", {}, link, make("small", {}, about));
      }),
    );
  }
}
