// Sorts and filters each table, and shows its first rows until the reader asks for all.

const FIRST_ROWS = innerWidth > 720 ? 10 : 5;
const COLLATOR = new Intl.Collator("en", { numeric: true });

const create = (name, properties) => Object.assign(document.createElement(name), properties);
const words = (text) => text.toLowerCase().split(/\s+/);
const holds = (text, wanted) => words(wanted).every((word) => text.toLowerCase().includes(word));

function sort(table, head) {
  const numeric = head.classList.contains("number");
  const falling = head.ariaSort ? head.ariaSort === "ascending" : numeric;
  const key = (row) => {
    const cell = row.cells[head.cellIndex];
    const value = numeric ? parseFloat(cell.dataset.order ?? cell.textContent.replace(/^\D* |,/g, "")) : cell.textContent;
    return value === "" || Number.isNaN(value) ? null : value;
  };
  const compare = (a, b) => (falling ? -1 : 1) * (numeric ? a - b : COLLATOR.compare(a, b));
  const rows = [...table.tBodies[0].rows].map((row) => [key(row), row]);
  rows.sort(([a], [b]) => (a === null || b === null ? (a === null) - (b === null) : compare(a, b)));
  table.tBodies[0].append(...rows.map(([, row]) => row));
  for (const other of head.parentElement.cells) other.ariaSort = null;
  head.ariaSort = falling ? "descending" : "ascending";
}

// `address` gives the link to a repository's page, if it has one.
function prepareTable(table, address) {
  const heads = [...table.tHead.rows[0].cells];
  const rows = table.tBodies[0].rows;
  for (const cell of table.querySelectorAll("td")) {
    // On a narrow screen, each cell stands under the name of its column.
    const name = (cell.dataset.name = heads[cell.cellIndex].textContent);
    const href = name === "repository" && address(cell.textContent);
    if (cell.matches(".long")) {
      // A path that must wrap does so after a folder.
      cell.replaceChildren(...cell.textContent.split(/(?<=\/)/).flatMap((piece) => [piece, create("wbr")]));
    }
    if (href) cell.appendChild(create("a", { href })).append(...[...cell.childNodes].slice(0, -1));
  }
  const filter = create("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter these rows" });
  const more = create("button", { className: "all" });
  let most = rows.length > FIRST_ROWS + 2 ? FIRST_ROWS : Infinity;

  function update() {
    let matches = 0;
    for (const row of rows) {
      row.hidden = !holds([...row.cells].map((cell) => cell.textContent).join("\n"), filter.value) || ++matches > most;
    }
    more.hidden = matches <= most;
    more.textContent = `Show ${matches - most} more`;
  }

  for (const head of heads) head.addEventListener("click", () => (sort(table, head), update()));
  filter.addEventListener("input", update);
  more.addEventListener("click", () => ((most = Infinity), update()));
  if (most < Infinity) table.parentElement.before(filter);
  table.parentElement.after(more);
  update();
}
