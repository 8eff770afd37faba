// The address names the repository that is shown, so Back, a reload and a bookmark all agree with the page.

const chooser = document.getElementById("chooser");
const choices = [...document.querySelectorAll("#chooser a")];
const everything = document.querySelector("article").outerHTML;
const named = new Map(choices.filter((it) => it.dataset.page).map((it) => [it.textContent, it]));
for (const choice of choices) {
  choice.href = `#${new URLSearchParams(choice.dataset.page ? { repo: choice.textContent } : { all: "" })}`;
}

async function unpacked(id) {
  const text = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(text.length).map((_, place) => text.charCodeAt(place));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

function prepare(part) {
  part.querySelectorAll("figure").forEach(prepareChart);
  for (const table of part.querySelectorAll("table")) prepareTable(table, (name) => named.get(name)?.hash);
  for (const button of part.querySelectorAll(".command button")) {
    button.addEventListener("click", async () => {
      getSelection().selectAllChildren(button.previousSibling);
      await navigator.clipboard.writeText(button.previousSibling.textContent);
      button.textContent = "Copied";
    });
  }
}

async function show() {
  delete document.body.dataset.drawn;
  const { hash } = location;
  const choice = named.get(new URLSearchParams(hash.slice(1)).get("repo"));
  const markup = choice ? await unpacked(choice.dataset.page) : everything;
  if (hash !== location.hash) return;
  document.querySelectorAll("article figure").forEach(releaseChart);
  document.querySelector("article").outerHTML = markup;
  const article = document.querySelector("article");
  prepare(article);
  document.title = `${article.dataset.subject} · ${document.querySelector("nav span").textContent}`;
  if (chooser) chooser.querySelector("summary").textContent = (choice ?? choices[0]).textContent;
  await library;
  await drawAll();
  document.body.dataset.drawn = article.dataset.subject;
}

function prepareChooser() {
  const search = chooser.querySelector("input");
  const narrow = () => choices.forEach((it) => (it.hidden = !holds(it.textContent, search.value)));
  search.addEventListener("input", narrow);
  chooser.addEventListener("toggle", () => {
    search.value = "";
    narrow();
    if (chooser.open) search.focus();
  });
  chooser.addEventListener("keydown", (event) => {
    const shown = choices.filter((it) => !it.hidden);
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) (shown[shown.indexOf(event.target) + step] ?? search).focus();
    else if (event.key === "Enter" && event.target === search) shown[0]?.click();
    else if (event.key === "Escape") chooser.open = false;
    else return;
    event.preventDefault();
  });
  addEventListener("click", ({ target }) => {
    if (target.matches("a") || !chooser.contains(target)) chooser.open = false;
    if (target.matches("a")) scrollTo(0, 0);
  });
}

const library = unpacked("library").then((text) => document.body.append(create("script", { text })));
document.querySelectorAll(".more").forEach(prepare);
if (chooser) prepareChooser();
addEventListener("hashchange", show);
show();
