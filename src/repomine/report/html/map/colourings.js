// The ways to colour a map. Each gives its legend's `title` and `keys`, and `keyOf` a file.

const PLAIN_GREY = "#cdd2db";
const DARK_GREY = "#7c8698";
const WARM_SHADES = ["#fde3a7", "#fbb863", "#f0853c", "#d2492f", "#8f1d2c"];
const COOL_SHADES = ["#d3efc4", "#92d2b4", "#52b0c0", "#2f80b7", "#2a509b", "#232c66"];
const PURPLE_SHADES = ["#ece4f5", "#c9b6e4", "#a283cf", "#7750ae", "#4b2680"];
const COMMIT_STEPS = [1, 3, 10, 30, 100];

function channelsOf(colour) {
  return [1, 3, 5].map((start) => parseInt(colour.slice(start, start + 2), 16));
}

function paler(colour) {
  const channels = channelsOf(colour).map((channel) => Math.round(0.45 * channel + 0.55 * 255));
  return `#${channels.map((channel) => channel.toString(16).padStart(2, "0")).join("")}`;
}

function inkOn(colour) {
  const [red, green, blue] = channelsOf(colour);
  return 0.3 * red + 0.59 * green + 0.11 * blue > 125 ? "#10151f" : "#fff";
}

// People keep their colours in every folder, so those with the most lines in the whole repository get them.
function byMaintainer(atlas) {
  const lines = new Map();
  for (const { maintainer, lines: own } of drawnFilesIn(atlas.root)) {
    if (maintainer) lines.set(maintainer, (lines.get(maintainer) ?? 0) + own);
  }
  const leading = [...lines.keys()].sort((one, other) => lines.get(other) - lines.get(one));
  const keys = new Map();
  for (const [place, id] of leading.slice(0, atlas.colours.length).entries()) {
    const person = atlas.people.get(id);
    keys.set(id, { text: person.name, colour: atlas.colours[place], person });
  }
  const others = { text: "other people", colour: DARK_GREY };
  const nobody = { text: "no active maintainer", colour: "#4a4038" };
  return {
    title: "Maintainer",
    keys: [...keys.values(), others, nobody],
    keyOf: (file) => (file.maintainer ? (keys.get(file.maintainer) ?? others) : nobody),
    isPale: (file) => file.standsIn,
    paleText: "Pale: the file has no maintainer of its own, and that of its folder stands in.",
  };
}

function byRecentChange(atlas) {
  const none = { text: "none", colour: PLAIN_GREY };
  const bands = COMMIT_STEPS.map((least, place) => {
    const next = COMMIT_STEPS[place + 1];
    return { text: next ? `${least} to ${next - 1}` : `${least} or more`, colour: WARM_SHADES[place], least };
  });
  return {
    title: `Commits in ${atlas.lately}`,
    keys: [none, ...bands],
    keyOf: (file) => bands.findLast((band) => file.recentCommits >= band.least) ?? none,
  };
}

// Bands of equally many years lead back from the latest. The last takes in the oldest files, so that a few
// lines with a wrong date do not stretch the scale.
function byAge(atlas) {
  const years = atlas.files.map((file) => file.medianYear).filter(Boolean);
  years.sort((one, other) => one - other);
  const latest = years.at(-1);
  const early = years[Math.floor(years.length / 100)];
  const span = Math.ceil((latest - early + 1) / COOL_SHADES.length);
  const bands = COOL_SHADES.map((colour, place) => {
    const last = latest - place * span;
    const first = last - span + 1;
    if (place === COOL_SHADES.length - 1) return { text: `${last} or earlier`, colour, first: -Infinity };
    return { text: span === 1 ? `${last}` : `${first} to ${last}`, colour, first };
  });
  const unknown = { text: "unknown", colour: PLAIN_GREY };
  return {
    title: "The year of a file's median line",
    keys: [...bands, unknown],
    keyOf: (file) => (file.medianYear ? bands.find((band) => file.medianYear >= band.first) : unknown),
  };
}

function byInactiveShare() {
  const width = 100 / PURPLE_SHADES.length;
  const bands = PURPLE_SHADES.map((colour, place) => ({ text: `${place * width} to ${(place + 1) * width}%`, colour }));
  return {
    title: "A file's lines by people who left",
    keys: bands,
    keyOf: (file) => bands[Math.floor(file.inactiveShare * bands.length)] ?? bands.at(-1),
  };
}

function byDependence(atlas, person) {
  const alone = person.isActive ? "would be orphaned" : "theirs, and orphaned";
  const keys = {
    alone: { text: alone, colour: "#d6393f" },
    shared: { text: "theirs, with another active main author", colour: "#4478dc" },
    orphaned: { text: person.isActive ? "orphaned already" : "others', and orphaned", colour: "#d9bd3c" },
    others: { text: "with other active main authors", colour: "#a9b2c1" },
    unjudged: { text: "not a source file", colour: "#e4e7ed" },
  };

  function keyOf(file) {
    if (!file.mainAuthors) return keys.unjudged;
    if (!file.mainAuthors.includes(person.id)) return atlas.isOrphaned(file) ? keys.orphaned : keys.others;
    return atlas.isOrphaned(file) || atlas.dependsOn(file, person) ? keys.alone : keys.shared;
  }

  return {
    title: `Without ${person.name}`,
    keys: Object.values(keys),
    keyOf,
    isPale: (file) => keyOf(file) === keys.alone && hasOtherMaintainer(file, person),
    paleText: "Pale red: someone else maintains the file.",
  };
}

// By their names in the address.
const COLOURINGS = new Map([
  ["maintainer", { button: "Maintainer", make: byMaintainer }],
  ["change", { button: "Recent change", make: byRecentChange }],
  ["age", { button: "Age", make: byAge }],
  ["inactive_share", { button: "People who left", make: byInactiveShare }],
]);
