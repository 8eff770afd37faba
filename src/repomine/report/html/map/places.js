// A map's files and folders as a tree, and its people. The fields are those of `report/maps.py`.

const MAP_ROOT = "";

function byLines(one, other) {
  return other.lines - one.lines;
}

function folderOf(path) {
  return path.slice(0, Math.max(path.lastIndexOf("/"), 0));
}

function* filesIn(place) {
  if (!place.isFolder) yield place;
  for (const child of place.children) yield* filesIn(child);
}

// What counts for a folder's lines: libraries and the like do so only where it has nothing else.
function drawnChildren(folder) {
  return folder.children.filter((child) => child.lines > 0 && child.isWrittenHere === folder.isWrittenHere);
}

function* drawnFilesIn(place) {
  if (!place.isFolder) yield place;
  for (const child of drawnChildren(place)) yield* drawnFilesIn(child);
}

// Null where the maintainer of its folder only stands in.
function ownMaintainer(place) {
  return place.standsIn ? null : place.maintainer;
}

function hasOtherMaintainer(place, person) {
  return ![null, person.id].includes(ownMaintainer(place));
}

class Atlas {
  constructor({ places, people, files, lately, hasHotSpots, colours }) {
    this.places = new Map(places.map((place) => [place.path, place]));
    this.people = new Map(people.map((person) => [person.id, person]));
    this.root = this.places.get(MAP_ROOT);
    this.lately = lately;
    this.hasHotSpots = hasHotSpots;
    this.colours = colours;
    for (const place of places) {
      place.name = place.path.slice(place.path.lastIndexOf("/") + 1);
      place.parent = place === this.root ? null : this.places.get(folderOf(place.path));
      place.children = [];
    }
    for (const place of [...places].sort(byLines)) place.parent?.children.push(place);
    this.files = [...filesIn(this.root)];
    this.filesLeftOut = files - this.files.length;
    this.sourceFiles = this.files.filter((file) => file.mainAuthors);
    this.peopleByName = new Map();
    for (const person of people) {
      // A name that two people share leads to neither.
      this.peopleByName.set(person.name, this.peopleByName.has(person.name) ? null : person);
    }
  }

  activeAuthors(file) {
    return file.mainAuthors.filter((id) => this.people.get(id).isActive);
  }

  // A source file is orphaned if none of its main authors is active, as in the truck factor.
  isOrphaned(file) {
    return this.activeAuthors(file).length === 0;
  }

  dependsOn(file, person) {
    const active = this.activeAuthors(file);
    return active.length === 1 && active[0] === person.id;
  }
}
