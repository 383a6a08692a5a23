// Is this live, is the rig sound, and if not, which cameras are to blame?

import { $, clockTime, fill, make, setText } from "./dom.js";

const MOST_CULPRITS = 4;
const LATE_S = 1;
const SEVERITY = ["suspect", "lost", "blocked", "undecided", "absent"];

const sentence = (words) => words && `${words[0].toUpperCase()}${words.slice(1)}.`;

function verdict({ opening: { mode }, down, refused, clock, late, notice, status, reason }) {
  if (down) {
    const since = mode === "live" && clock ? `Nothing has come since ${clockTime(clock)}. ` : "";
    const headline = mode === "replay" ? "The viewer has stopped." : "No longer live.";
    const next = refused ? "It has restarted with a new token: open its new address." : "Trying again…";
    return { link: "down", badge: mode === "replay" ? "Offline" : "Not live", headline, cause: since + next };
  }
  const link = {
    link: mode ?? "connecting",
    badge: late > LATE_S ? `${late.toFixed(1)} s behind` : (mode ?? "Connecting"),
  };
  if (notice || !status) return { ...link, headline: notice ? `${notice}…` : "", cause: "" };
  const tense = mode === "replay" ? "was" : "is";
  return { ...link, status, headline: `The rig ${tense} ${status}.`, cause: sentence(reason) };
}

export function drawHeader(state, cameras) {
  const { link, badge, status, headline, cause } = verdict(state);
  const { title, colours } = state.opening;
  document.body.dataset.link = link;
  $("header").style.setProperty("--colour", status ? colours[status] : null);
  setText($("#link"), badge);
  setText($("#title"), title ?? "");
  setText($("#headline"), headline);
  setText($("#cause"), cause);
  setText($("title"), title ? `${title} · steadypose` : "steadypose");

  const { take, slowness } = state.down ? {} : state.panels;
  const warning = [take?.failure && `Nothing is being recorded: ${take.failure}.`, slowness].filter(Boolean);
  setText($("#warning"), warning.join(" "));
  $("#warning").hidden = !warning.length;

  const count = state.people.length;
  const people = status === "blind" ? "people unknown" : `${count} ${count === 1 ? "person" : "people"}`;
  const parts = status ? [people] : [];
  if (status && state.frame !== null) parts.push(`frame ${state.frame}`, `${state.time.toFixed(2)} s`);
  setText($("#moment"), parts.join(" · "));
  setText($("#clock"), state.clock ? clockTime(state.clock) : "");
  $("#clock").dataset.unix = state.clock ?? "";

  const culprits = SEVERITY.flatMap((bad) => (status ? cameras.all.filter((it) => it.state === bad) : []));
  fill(
    $("#culprits"),
    culprits.map((it) => [it.name, it.state]),
    (all) => [
      ...all
        .slice(0, MOST_CULPRITS)
        .map(([name, bad]) =>
          make("button", { colour: colours[bad], onclick: () => cameras.open(name) }, `${name} ${bad}`),
        ),
      ...(all.length > MOST_CULPRITS ? [make("small", {}, `and ${all.length - MOST_CULPRITS} more`)] : []),
    ],
  );
}
