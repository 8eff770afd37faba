// The address names the repository that is shown, so Back, a reload and a bookmark all agree with the page.
// Each repository's page, and the chart library, lie packed in a script element until they are needed.

const chooser = document.getElementById("chooser");
const choices = [...document.querySelectorAll("#chooser a")];
const [choiceOfAll, ...repositoryChoices] = choices;
const choiceByName = new Map(repositoryChoices.map((choice) => [choice.textContent, choice]));
const pageOfAll = document.querySelector("article").outerHTML;

async function unpacked(id) {
  const text = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(text.length).map((_, place) => text.charCodeAt(place));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).text();
}

async function loadLibrary() {
  document.body.append(create("script", { text: await unpacked("library") }));
}

async function copyCommand(button) {
  const command = button.previousSibling;
  getSelection().selectAllChildren(command);
  await navigator.clipboard.writeText(command.textContent);
  button.textContent = "Copied";
}

function prepare(part) {
  part.querySelectorAll("figure").forEach(prepareChart);
  for (const table of part.querySelectorAll("table")) {
    prepareTable(table, (name) => choiceByName.get(name)?.hash);
  }
  for (const button of part.querySelectorAll(".command button")) {
    button.addEventListener("click", () => copyCommand(button));
  }
}

async function show() {
  delete document.body.dataset.drawn;
  const { hash } = location;
  const choice = choiceByName.get(new URLSearchParams(hash.slice(1)).get("repo"));
  const markup = choice ? await unpacked(choice.dataset.page) : pageOfAll;
  if (hash !== location.hash) return; // The reader has chosen again meanwhile.
  document.querySelectorAll("article figure").forEach(releaseChart);
  document.querySelector("article").outerHTML = markup;
  const article = document.querySelector("article");
  prepare(article);
  document.title = `${article.dataset.subject} · ${document.querySelector("nav span").textContent}`;
  if (chooser) chooser.querySelector("summary").textContent = (choice ?? choiceOfAll).textContent;
  await libraryLoaded;
  await drawAll();
  document.body.dataset.drawn = article.dataset.subject;
}

function onChooserKey(event, search) {
  const shown = choices.filter((choice) => !choice.hidden);
  if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    const step = event.key === "ArrowDown" ? 1 : -1;
    const next = shown[shown.indexOf(event.target) + step] ?? search;
    next.focus();
  } else if (event.key === "Enter" && event.target === search) {
    shown[0]?.click();
  } else if (event.key === "Escape") {
    chooser.open = false;
  } else {
    return;
  }
  event.preventDefault();
}

function prepareChooser() {
  const search = chooser.querySelector("input");
  choiceOfAll.href = "#all=";
  for (const [repo, choice] of choiceByName) choice.href = `#${new URLSearchParams({ repo })}`;

  function narrow() {
    for (const choice of choices) choice.hidden = !hasEveryWord(choice.textContent, search.value);
  }

  search.addEventListener("input", narrow);
  chooser.addEventListener("toggle", () => {
    search.value = "";
    narrow();
    if (chooser.open) search.focus();
  });
  chooser.addEventListener("keydown", (event) => onChooserKey(event, search));
  addEventListener("click", ({ target }) => {
    const isLink = target.matches("a");
    if (isLink || !chooser.contains(target)) chooser.open = false;
    if (isLink) scrollTo(0, 0);
  });
}

const libraryLoaded = loadLibrary();
if (chooser) prepareChooser();
document.querySelectorAll(".more").forEach(prepare);
addEventListener("hashchange", show);
show();
