// Requests to the host. They are plain POSTs: Safari opens no WebSocket to a certificate that was only accepted.

const GIVE_UP_MS = 10_000;

const fresh = () => crypto.getRandomValues(new Uint32Array(2)).join("-");

export class Link {
  isCut = false;
  refused = false;
  #page = fresh(); // by which the host knows what it has already sent
  #hostAhead = 0; // the seconds by which the host's clock is ahead of this page's

  /** An order carries the host's time, so that a host that was frozen does not obey it long afterwards. */
  order(request) {
    return this.ask({ ...request, sent: this.#hostAhead + performance.now() / 1000 });
  }

  /** The answer, or null if none came. */
  async ask(request) {
    const options = {
      method: "POST",
      body: JSON.stringify(request),
      signal: AbortSignal.timeout(GIVE_UP_MS),
    };
    const response = await fetch(`/ask${location.search}&page=${this.#page}`, options).catch(() => null);
    const answer = response?.ok ? await response.json().catch(() => null) : null;
    [this.isCut, this.refused] = [!answer, response?.status === 403];
    if (!answer) this.#page = fresh();
    if (answer?.now) this.#hostAhead = answer.now - performance.now() / 1000;
    return answer;
  }
}
