// Sorts and filters all rows of a table, and makes elements only for those that are shown.
// The leading rows stand in the page, and the others come from the card's annex.

const FIRST_ROWS = innerWidth > 720 ? 10 : 5;
const PRINTED_ROWS = 40;
const FURTHER_ROWS = 100;
const LETTERS_OF_A_LONG_CELL = 24;
const DATE = /^\d{4}-\d\d(-\d\d)?$/;
const COLLATOR = new Intl.Collator("en", { numeric: true });

// Null for an empty cell. A figure such as "at least 1,200" counts as 1200.
function sortKey(text, order, isNumeric) {
  if (!isNumeric) return text || null;
  const number = parseFloat(order || text.replace(/^\D* |,/g, ""));
  return Number.isNaN(number) ? null : number;
}

// Each column has its cells' `texts` and `keys`. A row is a place in those.
function columnsOf(table, annex) {
  const written = [...table.tBodies[0].rows];
  return [...table.tHead.rows[0].cells].map((head, place) => {
    const cells = written.map((row) => row.cells[place]);
    const further = annex?.[place] ?? { texts: [], orders: [] };
    const texts = cells.map((cell) => cell.textContent).concat(further.texts);
    const orders = cells.map((cell) => cell.dataset.order).concat(further.orders);
    const isNumeric = head.classList.contains("number");
    const keys = texts.map((text, row) => sortKey(text, orders[row], isNumeric));
    const hasBars = isNumeric && head.ariaSort !== null;
    const longestBar = hasBars ? keys.reduce((longest, key) => Math.max(longest, key), 0) : 0;
    return { head, name: head.textContent, texts, keys, isNumeric, longestBar, firstSort: head.ariaSort };
  });
}

// Empty cells stay last.
function sortedRows(rows, { keys, isNumeric }, isFalling) {
  const filled = rows.filter((row) => keys[row] !== null);
  const empty = rows.filter((row) => keys[row] === null);
  filled.sort((one, other) => {
    const order = isNumeric ? keys[one] - keys[other] : COLLATOR.compare(keys[one], keys[other]);
    return isFalling ? -order : order;
  });
  return filled.concat(empty);
}

class RowTable {
  #card;
  #body;
  #columns;
  #addressOf;
  #rows;
  #sorted;
  #searchTexts = null;
  #firstShown;
  #shown;
  #sort = null;
  #filter = create("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter these rows" });
  #extent = create("p", { className: "note extent on-screen", role: "status" });
  #printedExtent = create("p", { className: "note extent in-print" });
  #showMore = create("button", { className: "all" });

  // `addressOf(column, text)` gives the link of a cell, if it has one.
  constructor(table, annex, addressOf) {
    this.#card = table.closest(".card");
    this.#body = table.tBodies[0];
    this.#columns = columnsOf(table, annex);
    this.#addressOf = addressOf;
    this.#rows = [...this.#columns[0].texts.keys()];
    const isLong = this.#rows.length > FIRST_ROWS + 2;
    this.#firstShown = isLong ? FIRST_ROWS : this.#rows.length;

    for (const [place, column] of this.#columns.entries()) {
      column.head.addEventListener("click", () => this.#sortBy(place));
    }
    this.#filter.addEventListener("input", () => {
      this.#shown = this.#firstShown;
      this.#update();
    });
    this.#showMore.addEventListener("click", () => this.#unfold());
    this.#card.querySelector(".extent")?.remove();
    if (isLong) table.parentElement.before(this.#filter);
    table.parentElement.after(create("div", { className: "below" }, this.#showMore, this.#extent, this.#printedExtent));
    this.restore();
  }

  get state() {
    return { filter: this.#filter.value, sort: this.#sort, shown: this.#shown };
  }

  restore({ filter = "", sort = null, shown = this.#firstShown } = {}) {
    const sortedColumn = this.#columns[sort?.place];
    this.#filter.value = filter;
    this.#shown = shown;
    this.#sort = sortedColumn ? sort : null;
    this.#sorted = sortedColumn ? sortedRows(this.#rows, sortedColumn, sort.isFalling) : this.#rows;
    for (const column of this.#columns) column.head.ariaSort = sortedColumn ? null : column.firstSort;
    if (sortedColumn) sortedColumn.head.ariaSort = sort.isFalling ? "descending" : "ascending";
    this.#update();
  }

  // Numbers first fall and texts first rise, and another click turns them round.
  #sortBy(place) {
    const { head, isNumeric } = this.#columns[place];
    const isFalling = head.ariaSort ? head.ariaSort === "ascending" : isNumeric;
    this.restore({ ...this.state, sort: { place, isFalling } });
  }

  // The button moves off the screen or goes, so the focus passes to the first new row.
  #unfold() {
    const before = this.#shown;
    this.#shown += this.#step;
    this.#update();
    const firstNew = this.#body.rows[before];
    firstNew.tabIndex = -1;
    firstNew.focus();
  }

  get #step() {
    return Math.max(FURTHER_ROWS, this.#shown);
  }

  get #isFiltered() {
    return this.#filter.value.trim() !== "";
  }

  #matches() {
    if (!this.#isFiltered) return this.#sorted;
    const textOf = (row) => this.#columns.map(({ texts }) => texts[row]).join("\n");
    this.#searchTexts ??= this.#rows.map((row) => textOf(row).toLowerCase());
    const isMatch = hasEveryWordOf(this.#filter.value);
    return this.#sorted.filter((row) => isMatch(this.#searchTexts[row]));
  }

  // Paper has no button for more, so the style sheet prints some rows that the screen hides.
  #update() {
    const matches = this.#matches();
    const printed = Math.max(this.#shown, PRINTED_ROWS);
    const elements = matches.slice(0, printed).map((row, place) => {
      const cells = this.#columns.map((column) => this.#cell(column, row));
      return create("tr", { hidden: place >= this.#shown }, ...cells);
    });
    this.#body.replaceChildren(...elements);
    this.#showMore.hidden = matches.length <= this.#shown;
    this.#showMore.textContent = `Show ${withCommas(Math.min(this.#step, matches.length - this.#shown))} more`;
    this.#extent.textContent = `${this.#listed(this.#shown, matches.length)} ${this.#lacking()}`.trim();
    this.#printedExtent.textContent = `${this.#listed(printed, matches.length)} ${this.#lacking()}`.trim();
  }

  #cell({ name, texts, keys, isNumeric, longestBar }, row) {
    const text = texts[row];
    const isLong = !isNumeric && text.length > LETTERS_OF_A_LONG_CELL;
    const content = isLong ? breakable(text) : [text];
    const href = text && this.#addressOf(name, text);
    const cell = create("td", {}, ...(href ? [create("a", { href }, ...content)] : content));
    if (isNumeric) cell.className = "number";
    if (isLong) cell.className = "long";
    if (DATE.test(text)) cell.classList.add("date");
    if (longestBar > 0) cell.style.setProperty("--bar", Math.max(keys[row], 0) / longestBar);
    // On a narrow screen, each cell stands under the name of its column.
    cell.dataset.name = name;
    cell.normalize();
    return cell;
  }

  #listed(shown, matches) {
    const rows = counted(this.#rows.length, "row");
    if (!this.#isFiltered) return shown < matches ? `These are the first ${withCommas(shown)} of ${rows}.` : "";
    const typed = `“${this.#filter.value.trim()}”`;
    if (matches === 0) return `None of the ${rows} matches ${typed}.`;
    const found = `${withCommas(matches)} of the ${rows} ${matches === 1 ? "matches" : "match"} ${typed}.`;
    return shown < matches ? `${found} These are the first ${withCommas(shown)}.` : found;
  }

  #lacking() {
    const { total, annex } = this.#card.dataset;
    const held = this.#rows.length;
    if (!(total > held)) return "";
    const hadNoRoom = annex && !document.getElementById(annex);
    const advice = hadNoRoom ? adviceForRoom() : QUERY_ADVICE;
    const cut = `The table is cut: this page holds the first ${withCommas(held)} of ${counted(Number(total), "row")}`;
    return `${cut}, and sorts and filters only those. ${advice}`;
  }
}
