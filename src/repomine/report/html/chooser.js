// The menu of repositories in the top bar.

const chooser = document.getElementById("chooser");
const choices = [...document.querySelectorAll("#chooser a")];
const [choiceOfAll, ...repositoryChoices] = choices;
const choiceByName = new Map(repositoryChoices.map((choice) => [choice.textContent, choice]));

function nameInChooser(choice) {
  chooser?.querySelector("summary").replaceChildren(...breakable((choice ?? choiceOfAll).textContent));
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
    chooser.querySelector("summary").focus();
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
    const isMatch = hasEveryWordOf(search.value);
    for (const choice of choices) choice.hidden = !isMatch(choice.textContent.toLowerCase());
  }

  search.addEventListener("input", narrow);
  chooser.addEventListener("toggle", () => {
    search.value = "";
    narrow();
    if (chooser.open) search.focus();
  });
  chooser.addEventListener("keydown", (event) => onChooserKey(event, search));
  addEventListener("click", ({ target }) => {
    if (target.matches("a") || !chooser.contains(target)) chooser.open = false;
  });
}
