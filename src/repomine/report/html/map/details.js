// What a map says in words of the chosen file, folder or person.

const FIRST_ITEMS = 5;
const ROOT_NAME = "The top folder";

function placeLink(place, text = place.path) {
  const name = place.isFolder && place.path ? `${text}/` : text;
  return create("a", { href: addressWith({ path: place.path }) }, create("bdi", {}, ...breakable(name)));
}

function personLink(person) {
  const href = addressWith({ person: person.id, path: null });
  return create("a", { href, title: person.address }, create("bdi", {}, person.name));
}

function noneOr(number) {
  return number ? withCommas(number) : "none";
}

function sourceFileCount(atlas, files) {
  return counted(files.length, "source file") + (atlas.filesLeftOut ? " on this map" : "");
}

// Each line is a list of texts and elements.
function paragraphs(lines) {
  return lines.map((line) => create("p", {}, ...line));
}

function mapBlock(title, ...content) {
  return create("div", {}, create("h5", {}, title), ...content);
}

// `describe(item)` gives its `name` and its `detail`. Only the items that are shown are described.
function shortList(items, describe, ifEmpty) {
  if (items.length === 0) return create("p", { className: "none" }, ifEmpty);
  const list = create("div", { role: "list" });
  const more = create("button", { className: "all" });

  function append(count) {
    const next = items.slice(list.children.length, list.children.length + count).map(describe);
    const rows = next.map(({ name, detail }) => create("div", { role: "listitem" }, name, create("small", {}, detail)));
    list.append(...rows);
    const left = items.length - list.children.length;
    more.hidden = left === 0;
    more.textContent = `and ${withCommas(left)} more`;
    return rows;
  }

  more.addEventListener("click", () => {
    const [firstNew] = append(Math.max(4 * FIRST_ITEMS, list.children.length));
    firstNew.querySelector("a")?.focus();
  });
  append(FIRST_ITEMS);
  return create("div", {}, list, more);
}

// Files with a maintainer other than the `person` come last, since that one could take over.
function fileList(atlas, files, person) {
  function describe(file) {
    const facts = [counted(file.lines, "line")];
    if (hasOtherMaintainer(file, person)) facts.push(`maintained by ${atlas.people.get(file.maintainer).name}`);
    return { name: placeLink(file), detail: facts.join(", ") };
  }

  const bySize = [...files].sort(byLines);
  const alone = bySize.filter((file) => !hasOtherMaintainer(file, person));
  const inOtherHands = bySize.filter((file) => hasOtherMaintainer(file, person));
  return shortList([...alone, ...inOtherHands], describe, "No file.");
}

function sizeLine(atlas, place) {
  let size = `It has ${counted(place.lines, "line")}`;
  if (place.isFolder) size += ` in ${counted(place.files, "file")}`;
  const line = [`${size}.`];
  if (place.lines) line.push(` People who left wrote ${place.inactiveShare ? percent(place.inactiveShare) : "none"} of the lines.`);
  if (place.medianYear) line.push(` Its median line is from ${place.medianYear}.`);
  line.push(` It had ${place.recentCommits ? counted(place.recentCommits, "commit") : "no commit"} in ${atlas.lately}`);
  if (place.lastDay) line.push(", and last changed on ", create("time", {}, place.lastDay));
  line.push(".");
  if (!place.isWrittenHere) line.push(" It is vendored, generated, a picture or a translation.");
  if (place.incomplete) line.push(" A part of its history could not be read.");
  return line;
}

function careLine(atlas, place) {
  const maintainer = atlas.people.get(place.maintainer);
  let line = ["It has no active maintainer."];
  if (maintainer && place.standsIn) line = ["It has no maintainer of its own, so ", personLink(maintainer), " stands in."];
  else if (maintainer) line = ["Its maintainer is ", personLink(maintainer), "."];
  return [...line, ...(place.isFolder ? orphansOfFolder(atlas, place) : authorsOfFile(atlas, place))];
}

function orphansOfFolder(atlas, folder) {
  const sourceFiles = [...filesIn(folder)].filter((file) => file.mainAuthors);
  if (sourceFiles.length === 0) return [];
  const orphans = sourceFiles.filter((file) => atlas.isOrphaned(file));
  const some = `${noneOr(orphans.length)} ${orphans.length > 1 ? "are" : "is"} orphaned`;
  const maintained = orphans.filter(ownMaintainer).length;
  const though = maintained ? `, though ${withCommas(maintained)} of those ${maintained > 1 ? "have" : "has"} a maintainer` : "";
  return [` Of its ${sourceFileCount(atlas, sourceFiles)}, ${some}${though}.`];
}

function authorsOfFile(atlas, file) {
  if (!file.mainAuthors) return [];
  const though = ownMaintainer(file) ? ", though it has a maintainer" : "";
  const verdict = ` So the truck factor counts it as orphaned${though}.`;
  if (file.mainAuthors.length === 0) return [" It has no main author.", verdict];
  const links = file.mainAuthors.map((id) => personLink(atlas.people.get(id)));
  const names = links.flatMap((link, number) => (number ? [" and ", link] : [link]));
  const line = [links.length > 1 ? " Its main authors are " : " Its main author is ", ...names];
  return atlas.isOrphaned(file) ? [...line, ", who left.", verdict] : [...line, "."];
}

function peopleBlock(atlas, place) {
  function describe({ person: id, lines, recentCommits }) {
    const person = atlas.people.get(id);
    const facts = [lines ? `${percent(lines / place.lines)} of the lines` : "no living line"];
    if (recentCommits) facts.push(counted(recentCommits, "recent commit"));
    if (!person.isActive) facts.push(person.isBot ? "bot" : "left");
    return { name: personLink(person), detail: facts.join(", ") };
  }

  const isCut = place.contributors > place.shares.length;
  const title = isCut ? `People: the main ${place.shares.length} of ${withCommas(place.contributors)}` : "People";
  return mapBlock(title, shortList(place.shares, describe, "Nobody has a living line or a recent commit in it."));
}

function hotSpotsBlock(atlas, place) {
  const commitsOf = (file) => counted(file.recentCommits, "recent commit");
  if (!atlas.hasHotSpots) {
    if (!place.isFolder) return "";
    const changed = [...filesIn(place)].filter((file) => file.recentCommits);
    changed.sort((one, other) => other.recentCommits - one.recentCommits);
    const describe = (file) => ({ name: placeLink(file), detail: commitsOf(file) });
    return mapBlock("Changed most often", shortList(changed, describe, `No file changed in ${atlas.lately}.`));
  }
  const hot = [...filesIn(place)].filter((file) => file.hotSpot);
  hot.sort((one, other) => one.hotSpot.rank - other.hotSpot.rank);

  function describe(file) {
    const { rank, decisions } = file.hotSpot;
    return { name: placeLink(file), detail: `No. ${rank}: ${commitsOf(file)} × ${counted(decisions, "decision")}` };
  }

  return mapBlock("Hot spots", shortList(hot, describe, place.isFolder ? "It holds no hot spot." : "It is no hot spot."));
}

function partnersBlock(atlas, place) {
  function describe({ path, together, outOf }) {
    const other = atlas.places.get(path);
    const name = other ? placeLink(other) : create("bdi", {}, path);
    return { name, detail: `in ${withCommas(together)} of ${counted(outOf, "commit")}` };
  }

  const list = shortList(place.partners, describe, "No other file changed with it twice.");
  const note = create("p", { className: "none" }, "In all of the chosen history, without commits of over 30 files.");
  return mapBlock("Changes most often with", list, note);
}

function contentsBlock(folder) {
  function describe(place) {
    const isDrawn = place.isWrittenHere === folder.isWrittenHere;
    return { name: placeLink(place, place.name), detail: counted(place.lines, "line") + (isDrawn ? "" : ", not counted") };
  }

  const counting = folder.children.filter((child) => child.isWrittenHere === folder.isWrittenHere);
  const others = folder.children.filter((child) => child.isWrittenHere !== folder.isWrittenHere);
  return mapBlock("Contents", shortList([...counting, ...others], describe, "It is empty."));
}

function detailsOf(title, lines, blocks) {
  const heading = create("h4", { tabIndex: -1 }, create("bdi", {}, ...breakable(title)));
  return create("div", {}, heading, ...paragraphs(lines), create("div", { className: "map-blocks" }, ...blocks));
}

function placeDetails(atlas, place) {
  const blocks = [peopleBlock(atlas, place), hotSpotsBlock(atlas, place)];
  if (place !== atlas.root) blocks.push(partnersBlock(atlas, place));
  if (place.isFolder) blocks.push(contentsBlock(place));
  return detailsOf(place.path || ROOT_NAME, [sizeLine(atlas, place), careLine(atlas, place)], blocks);
}

function shareLine(atlas, person) {
  const share = atlas.root.shares.find((found) => found.person === person.id);
  const { lines, recentCommits } = share ?? { lines: 0, recentCommits: 0 };
  const wrote = lines ? `${withCommas(lines)} of the living lines (${percent(lines / atlas.root.lines)})` : "none of the living lines";
  const made = recentCommits ? counted(recentCommits, "commit") : "no commit";
  return [create("bdi", {}, person.name), ` wrote ${wrote}, and made ${made} to these files in ${atlas.lately}.`];
}

function orphansLine(atlas, person, orphans) {
  if (person.isBot) return ["A bot is no main author, so no file depends on it."];
  if (atlas.sourceFiles.length === 0) return ["The map has no source file whose main authors are known."];
  const all = sourceFileCount(atlas, atlas.sourceFiles);
  const some = noneOr(orphans.length);
  const lines = counted(orphans.reduce((sum, file) => sum + file.lines, 0), "line");
  const size = orphans.length ? `, with ${lines}` : "";
  const maintained = orphans.filter((file) => hasOtherMaintainer(file, person)).length;
  const heirs = maintained ? ` Someone else maintains ${withCommas(maintained)} of those, and could take over.` : "";
  if (!person.isActive) {
    const are = orphans.length > 1 ? "are" : "is";
    return [`They have left. Of the ${all}, ${some} ${are} theirs and orphaned${size}.`, heirs];
  }
  const already = atlas.sourceFiles.filter((file) => atlas.isOrphaned(file)).length;
  const before = already ? ` Another ${withCommas(already)} ${already > 1 ? "are" : "is"} orphaned already.` : "";
  return [create("b", {}, `Without them, ${some} of the ${all} would be orphaned${size}.`), heirs, before];
}

function personDetails(atlas, person) {
  const theirs = atlas.sourceFiles.filter((file) => file.mainAuthors.includes(person.id));
  const isOnlyTheirs = (file) => atlas.isOrphaned(file) || atlas.dependsOn(file, person);
  const orphans = theirs.filter(isOnlyTheirs);
  const shared = theirs.filter((file) => !isOnlyTheirs(file));
  const maintained = atlas.files.filter((file) => ownMaintainer(file) === person.id);
  const blocks = [
    mapBlock(person.isActive ? "Would be orphaned" : "Theirs, and orphaned", fileList(atlas, orphans, person)),
    mapBlock("Theirs, with another active main author", fileList(atlas, shared, person)),
    mapBlock("Maintained by them", fileList(atlas, maintained, person)),
  ];
  return detailsOf(person.name, [shareLine(atlas, person), orphansLine(atlas, person, orphans)], blocks);
}
