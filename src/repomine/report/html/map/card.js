// A map's card: its buttons, search, trail of folders, picture, legend and details, all as the address has them.

const PLACE_COLUMNS = new Set(["file", "folder", "changes with"]);
const WHO_IS_ON_THE_MAP = "It holds the people with a living line, a recent commit or a file of which they are a main author.";
const PERSON_COLUMNS = new Set(["person", "owner", "maintainer"]);

// Null where the file had no room for the map.
async function prepareMap(card) {
  const annex = await annexOf(card);
  if (annex) return new MapCard(card, new Atlas(annex));
  card.querySelector(".map-body").textContent = `This file has no room for the map. ${adviceForRoom()}`;
  card.querySelector(".note").remove();
  return null;
}

function goToAddress(changes) {
  location.hash = addressWith(changes);
}

// The keys that occur among the `files`, each with its share of their lines.
function legendOf({ title, keys, keyOf, isPale, paleText }, files) {
  const lines = new Map();
  let total = 0;
  for (const file of files) {
    const key = keyOf(file);
    lines.set(key, (lines.get(key) ?? 0) + file.lines);
    total += file.lines;
  }
  const entries = keys
    .filter((key) => lines.has(key))
    .map((key) => {
      const share = create("small", {}, `(${percent(lines.get(key) / total)})`);
      const entry = create("span", { className: "map-key" }, key.person ? personLink(key.person) : key.text, " ", share);
      entry.style.setProperty("--key", key.colour);
      return entry;
    });
  if (entries.length === 0) return ["There are no lines to draw here."];
  const notes = ["In brackets is the share of the area."];
  if (isPale && files.some(isPale)) notes.push(paleText);
  return [create("b", {}, title), ...entries, create("small", {}, notes.join(" "))];
}

function trailOf(place) {
  const link = placeLink(place, place.parent ? place.name : ROOT_NAME);
  return place.parent ? [...trailOf(place.parent), link] : [link];
}

class MapCard {
  #card;
  #atlas;
  #buttons = new Map();
  #search = create("input", { type: "search", placeholder: "Find a file, folder or person" });
  #found = create("div", { className: "map-found", hidden: true });
  #trail = create("div", { className: "map-trail" });
  #picture = new MapPicture((place) => goToAddress({ path: place.path }));
  #legend = create("div", { className: "map-legend" });
  #details = create("div", { className: "map-details" });

  constructor(card, atlas) {
    this.#card = card;
    this.#atlas = atlas;
    for (const [colour, { button: text }] of COLOURINGS) {
      const button = create("button", {}, text);
      button.addEventListener("click", () => goToAddress({ colour, person: null }));
      this.#buttons.set(colour, button);
    }
    this.#search.ariaLabel = this.#search.placeholder;
    this.#search.addEventListener("input", () => this.#find());
    this.#search.addEventListener("keydown", ({ key }) => {
      if (key === "Enter") this.#found.querySelector("a")?.click();
    });
    const colours = create("div", { role: "group", ariaLabel: "Colour by" }, "Colour by", ...this.#buttons.values());
    const controls = create("div", { className: "map-controls" }, colours, this.#search);
    const parts = [controls, this.#found, this.#trail, this.#picture.element, this.#legend, this.#details];
    card.querySelector(".map-body").replaceChildren(...parts);
  }

  // The link of a table's cell that names a place or a person on this map.
  addressOfCell(column, text) {
    if (PLACE_COLUMNS.has(column) && this.#atlas.places.has(text)) return addressWith({ path: text, person: null });
    const person = PERSON_COLUMNS.has(column) && this.#atlas.peopleByName.get(text);
    return person ? addressWith({ person: person.id, path: null }) : null;
  }

  show({ path = MAP_ROOT, person: id, colour }) {
    const atlas = this.#atlas;
    const chosen = atlas.places.get(path) ?? atlas.root;
    const person = atlas.people.get(id);
    const folder = chosen.isFolder ? chosen : chosen.parent;
    const [firstColour] = COLOURINGS.keys();
    const pressed = COLOURINGS.has(colour) ? colour : firstColour;
    const colouring = person ? byDependence(atlas, person) : COLOURINGS.get(pressed).make(atlas);
    for (const [name, button] of this.#buttons) button.ariaPressed = String(!person && name === pressed);
    this.#search.value = "";
    this.#find();
    this.#trail.replaceChildren(...trailOf(chosen));
    this.#picture.show({ folder, chosen, colouring });
    this.#legend.replaceChildren(...legendOf(colouring, [...drawnFilesIn(folder)]));

    const details = [];
    if (!atlas.places.has(path)) details.push(this.#unknown("file or folder", path));
    if (id !== undefined && !person) details.push(this.#unknown("person", id));
    if (!person || chosen !== atlas.root) details.push(placeDetails(atlas, chosen));
    if (person) details.push(personDetails(atlas, person));
    this.#details.replaceChildren(...details);
  }

  // After a choice, wherever on the page it was made.
  reveal() {
    const focused = document.activeElement;
    if (focused === this.#picture.element || [...this.#buttons.values()].includes(focused)) return;
    this.#details.querySelector("h4").focus({ preventScroll: true });
    this.#card.scrollIntoView();
  }

  #unknown(kind, name) {
    return create("p", { className: "warning" }, `This map has no ${kind} `, create("bdi", {}, name), ".");
  }

  // Those that have what was typed in their own name come first, and then the largest.
  #find() {
    const typed = this.#search.value.trim();
    this.#found.hidden = !typed;
    if (!typed) return this.#found.replaceChildren();
    const isMatch = hasEveryWordOf(typed);
    const { people, places, filesLeftOut } = this.#atlas;
    const persons = [...people.values()].filter(({ name, id }) => isMatch(`${name} ${id}`.toLowerCase()));
    const paths = [...places.values()].filter(({ path }) => isMatch(path.toLowerCase())).sort(byLines);
    const isNamed = (found) => isMatch(found.name.toLowerCase());
    const all = [...persons, ...paths];
    const inOrder = [...all.filter(isNamed), ...all.filter((found) => !isNamed(found))];

    function describe(found) {
      if ("id" in found) return { name: personLink(found), detail: found.address };
      return { name: placeLink(found), detail: counted(found.lines, "line") };
    }

    const lacking = filesLeftOut ? ` The map lacks the smallest ${counted(filesLeftOut, "file")}.` : "";
    this.#found.replaceChildren(shortList(inOrder, describe, `Nothing on the map matches “${typed}”.${lacking} ${WHO_IS_ON_THE_MAP}`));
  }
}
