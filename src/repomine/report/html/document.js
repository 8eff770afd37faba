// Shows what the address names, as the reader left it.
// Each repository's page, and the chart library, lie packed in a script element until they are needed.

const pageOfAll = document.querySelector("article").outerHTML;
const foldedSections = [...document.querySelectorAll(".more")];

// The article that is shown: the chooser's `choice` for it, its `tables`, and its `maps`.
let shownPage = null;
let foldedTables = [];

async function loadLibrary() {
  document.body.append(create("script", { text: await unpacked("library") }));
}

async function copyCommand(button) {
  const command = button.previousSibling;
  getSelection().selectAllChildren(command);
  await navigator.clipboard.writeText(command.textContent);
  button.textContent = "Copied";
}

// Gives the part's tables, whose cells lead to a repository's page or to a place on the `map`.
function prepare(part, map) {
  part.querySelectorAll("figure").forEach(prepareChart);
  for (const button of part.querySelectorAll(".command button")) {
    button.addEventListener("click", () => copyCommand(button));
  }

  function addressOf(column, text) {
    return column === "repository" ? choiceByName.get(text)?.hash : map?.addressOfCell(column, text);
  }

  const tables = [...part.querySelectorAll("table")];
  return Promise.all(tables.map(async (table) => new RowTable(table, await annexOf(table.closest(".card")), addressOf)));
}

async function openPage(choice) {
  const markup = choice ? await unpacked(choice.dataset.page) : pageOfAll;
  document.querySelectorAll("article figure").forEach(releaseChart);
  document.querySelector("article").outerHTML = markup;
  const article = document.querySelector("article");
  document.title = `${article.dataset.subject} · ${document.querySelector("nav span").textContent}`;
  nameInChooser(choice);
  const maps = (await Promise.all([...article.querySelectorAll(".map")].map(prepareMap))).filter(Boolean);
  return { choice, maps, tables: await prepare(article, maps[0]) };
}

function allTables() {
  return [...shownPage.tables, ...foldedTables];
}

function presentVisit() {
  return {
    scroll: scrollY,
    tables: allTables().map((table) => table.state),
    unfolded: [...document.querySelectorAll("main details")].map((details) => details.open),
  };
}

function restoreParts({ tables, unfolded }) {
  allTables().forEach((table, place) => table.restore(tables[place]));
  document.querySelectorAll("main details").forEach((details, place) => (details.open = unfolded[place]));
}

// The link that led here is gone with its page.
function focusOnHeading() {
  const heading = document.querySelector("h1");
  heading.tabIndex = -1;
  heading.focus({ preventScroll: true });
}

function revealChoice() {
  const chosen = chosenInAddress();
  if ("path" in chosen || "person" in chosen || "colour" in chosen) shownPage.maps[0]?.reveal();
}

async function show() {
  delete document.body.dataset.drawn;
  const left = shownPage && presentVisit();
  leaveVisit(left);
  const { hash } = location;
  const chosen = chosenInAddress();
  const earlier = earlierVisit();
  const choice = choiceByName.get(chosen.repo);
  const isSamePage = shownPage !== null && shownPage.choice === choice;
  if (!isSamePage) {
    shownPage = await openPage(choice);
    if (left) focusOnHeading();
    if (left && !earlier) scrollTo(0, 0);
  }
  // Within a page the tables stay as they are, but their links follow the address.
  if (earlier || isSamePage) restoreParts(earlier ?? left);
  for (const map of shownPage.maps) map.show(chosen);
  if (!earlier) revealChoice();
  await libraryLoaded;
  await drawAll();
  if (hash !== location.hash) return; // The reader has chosen again meanwhile.
  if (earlier) scrollTo(0, earlier.scroll); // Only with its charts does the page have its height.
  beginVisit();
  document.body.dataset.drawn = document.querySelector("article").dataset.subject;
}

// A long name makes the top bar taller, and whatever has the focus must stay clear of it.
function keepClearOfTopBar() {
  const bar = document.querySelector("nav");
  const { style } = document.documentElement;
  new ResizeObserver(() => style.setProperty("--top-bar", `${bar.offsetHeight}px`)).observe(bar);
}

async function start() {
  if (chooser) prepareChooser();
  keepClearOfTopBar();
  foldedTables = (await Promise.all(foldedSections.map((section) => prepare(section)))).flat();
  await show();
}

const libraryLoaded = loadLibrary();
// One choice is shown after the other.
let showing = start();
addEventListener("hashchange", () => (showing = showing.then(show, show)));
addEventListener("click", ({ target }) => {
  // A link to what is chosen already does not change the address.
  if (target.closest("a")?.hash === location.hash) revealChoice();
});
addEventListener("pagehide", () => {
  if (shownPage) leaveVisit(presentVisit());
  storeVisits();
});
addEventListener("pageshow", ({ persisted }) => {
  if (persisted) beginVisit();
});
