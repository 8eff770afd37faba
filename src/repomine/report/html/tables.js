// Sorts and filters each table, and shows its first rows until the reader asks for all.

const FIRST_ROWS = innerWidth > 720 ? 10 : 5;
const COLLATOR = new Intl.Collator("en", { numeric: true });

function create(name, properties) {
  return Object.assign(document.createElement(name), properties);
}

function hasEveryWord(text, typed) {
  const words = typed.toLowerCase().split(/\s+/);
  return words.every((word) => text.toLowerCase().includes(word));
}

// Null for an empty cell. A figure such as "at least 1,200" counts as 1200.
function sortKey(cell, isNumeric) {
  if (!isNumeric) return cell.textContent || null;
  const number = parseFloat(cell.dataset.order ?? cell.textContent.replace(/^\D* |,/g, ""));
  return Number.isNaN(number) ? null : number;
}

// Numbers first fall and texts first rise, and another click turns them round. Empty cells stay last.
function sortBy(table, head) {
  const isNumeric = head.classList.contains("number");
  const isFalling = head.ariaSort ? head.ariaSort === "ascending" : isNumeric;
  const body = table.tBodies[0];
  const entries = [...body.rows].map((row) => ({ row, key: sortKey(row.cells[head.cellIndex], isNumeric) }));
  const filled = entries.filter(({ key }) => key !== null);
  const empty = entries.filter(({ key }) => key === null);
  filled.sort((one, other) => {
    const order = isNumeric ? one.key - other.key : COLLATOR.compare(one.key, other.key);
    return isFalling ? -order : order;
  });
  body.append(...[...filled, ...empty].map(({ row }) => row));
  for (const other of head.parentElement.cells) other.ariaSort = null;
  head.ariaSort = isFalling ? "descending" : "ascending";
}

function prepareCell(cell, column, addressOf) {
  // On a narrow screen, each cell stands under the name of its column.
  cell.dataset.name = column;
  const text = cell.textContent;
  if (cell.matches(".long")) {
    // A path that must wrap does so after a folder.
    const pieces = text.split(/(?<=\/)/);
    cell.replaceChildren(...pieces.flatMap((piece) => [piece, create("wbr")]));
  }
  const href = column === "repository" && addressOf(text);
  if (href) {
    const link = create("a", { href });
    link.append(...cell.childNodes);
    cell.append(link);
  }
}

// `addressOf` gives the link to a repository's page, if it has one.
function prepareTable(table, addressOf) {
  const heads = [...table.tHead.rows[0].cells];
  const rows = table.tBodies[0].rows;
  for (const cell of table.querySelectorAll("td")) {
    prepareCell(cell, heads[cell.cellIndex].textContent, addressOf);
  }
  const filter = create("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter these rows" });
  const showMore = create("button", { className: "all" });
  const isLong = rows.length > FIRST_ROWS + 2;
  let mostShown = isLong ? FIRST_ROWS : Infinity;

  function update() {
    let matches = 0;
    for (const row of rows) {
      const text = [...row.cells].map((cell) => cell.textContent).join("\n");
      const isMatch = hasEveryWord(text, filter.value);
      if (isMatch) matches += 1;
      row.hidden = !isMatch || matches > mostShown;
    }
    showMore.hidden = matches <= mostShown;
    showMore.textContent = `Show ${matches - mostShown} more`;
  }

  for (const head of heads) {
    head.addEventListener("click", () => {
      sortBy(table, head);
      update();
    });
  }
  filter.addEventListener("input", update);
  showMore.addEventListener("click", () => {
    mostShown = Infinity;
    update();
  });
  if (isLong) table.parentElement.before(filter);
  table.parentElement.after(showMore);
  update();
}
