// Why are players waiting?

import { list } from "../api.mjs";
import {
  failuresChart,
  inPeriod,
  period,
  periodChoice,
  serversChart,
  waitingChart,
  waitTimeChart,
} from "../charts.mjs";
import { h } from "../dom.mjs";
import {
  allocateButton,
  card,
  eventsCard,
  fleetBadges,
  heading,
  href,
  link,
  sessionTable,
  table,
  tile,
} from "../parts.mjs";
import { age, count, number, total } from "../words.mjs";

const FLEETS_CHARTED = 12;

/** @type {(fleet: Fleet) => number} */
const trouble = (fleet) => Number(fleet.conditions.length > 0 || fleet.waitingSessions > 0);

/** @param {Visit} visit */
export async function overviewPage({ overview, isAdmin }) {
  const [fleets, { items: history }, events] = await Promise.all([
    list("fleets"),
    list("history"),
    list("events", { limit: 10 }),
  ]);
  const all = fleets.items;
  // The troubled ones are sure of a chart, but no card moves while they all have one.
  const charted =
    all.length > FLEETS_CHARTED
      ? all.toSorted((a, b) => trouble(b) - trouble(a)).slice(0, FLEETS_CHARTED)
      : all;
  const registered = total(overview.registeredServers);
  const cards = await Promise.all([
    ...charted.map(fleetCard),
    ...(registered ? [registeredCard(overview.registeredServers)] : []),
  ]);
  const { waitingSessions: waiting, longestWaiting } = overview;
  const [failed, lately] = [inPeriod(history, "failedSessions"), `in ${period.minutes} min`];
  const free = all.reduce((sum, it) => sum + it.freeReplicas, overview.registeredServers.empty);
  const others = all.filter((it) => !charted.includes(it));
  return [
    heading("", "Overview", null, periodChoice(), isAdmin && allocateButton()),
    h(
      "div",
      { class: "tiles" },
      tile(
        "Waiting",
        number(waiting),
        longestWaiting.length
          ? `the longest for ${age(longestWaiting[0].requestedAt)}`
          : "nobody is waiting",
        waiting ? "wary" : "",
      ),
      tile(
        "Sessions",
        number(overview.placedSessions),
        `${number(inPeriod(history, "allocations"))} began ${lately}`,
      ),
      tile("Servers", number(overview.launchedServers + registered), `${number(free)} free`),
      tile("Failed sessions", number(failed), lately, failed ? "bad" : ""),
    ),
    h(
      "div",
      {},
      waiting > 0 &&
        card(
          "Why players are waiting",
          h("span", { class: "faint" }, count(waiting, "session")),
          sessionTable(longestWaiting.slice(0, 5)),
        ),
    ),
    h(
      "div",
      { class: "grid" },
      card("Waiting sessions", null, waitingChart(history, waiting)),
      card("Wait for a server", null, waitTimeChart(history)),
      card("Failures", null, failuresChart(history)),
    ),
    h("h2", { class: "section" }, "Fleets"),
    cards.length ? h("div", { class: "grid" }, cards) : firstSteps(),
    h(
      "div",
      {},
      others.length > 0 &&
        card(
          "Other fleets",
          fleets.next !== undefined && `Search finds those past the first ${number(all.length)}.`,
          fleetTable(others),
        ),
    ),
    eventsCard(events.items),
  ];
}

/** @param {Fleet} fleet */
async function fleetCard(fleet) {
  const { items } = await list("fleets/history", { name: fleet.name });
  const why = fleet.conditions.at(0)?.message;
  return card(
    link("fleet", fleet.name),
    h("span", {}, fleetBadges(fleet)),
    serversChart(`Servers of ${fleet.name}`, items, fleet.servers),
    h(
      "p",
      { class: why ? "why" : "why faint" },
      why ?? `Build ${fleet.buildId}, in ${fleet.region}`,
    ),
  );
}

/** @param {Counts} counts */
async function registeredCard(counts) {
  const { items } = await list("fleets/history");
  return card(
    h("a", { href: href("servers") }, "Registered servers"),
    null,
    serversChart("Registered servers", items, counts),
  );
}

/** @param {Fleet[]} fleets */
const fleetTable = (fleets) =>
  table(
    fleets,
    (it) => it.name,
    {
      Fleet: (it) => link("fleet", it.name),
      State: fleetBadges,
      Build: (it) => `${it.buildId}, ${it.region}`,
      Servers: (it) => it.replicas,
      Free: (it) => it.freeReplicas,
      Waiting: (it) => it.waitingSessions,
    },
    "",
  );

const firstSteps = () =>
  card(
    "No fleet yet",
    null,
    h(
      "p",
      {},
      "A fleet says which game to run, and how many. This starts one of the example server:",
    ),
    h("pre", {}, "matchyard init\nmatchyard apply -f fleet.yaml"),
  );
