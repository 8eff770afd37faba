// The treemap itself, which a pointer, a finger or the arrow keys choose from.
//
// A canvas takes the files' tiles, of which there may be 20,000. Between them it is clear, and the names lie
// over it as elements, placed in percent. So it suits both themes, and scales to any paper.

const KEY_STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

class MapPicture {
  element;
  #canvas = create("canvas");
  #names = create("div", { className: "map-names", ariaHidden: "true" });
  #chosenFrame = create("div", { className: "map-chosen", hidden: true });
  #pointedFrame = create("div", { className: "map-pointed", hidden: true });
  #hint = create("div", { className: "map-hint", role: "status", hidden: true });
  #choose;
  #view = null;
  #tiles = [];
  #pointed = null;
  #size = { width: 0, height: 0 };

  // `choose(place)` is called for what the reader picks.
  constructor(choose) {
    this.#choose = choose;
    const ariaLabel = "The map. The arrow keys move, Enter chooses, and Backspace goes up a folder.";
    const properties = { className: "map-picture", tabIndex: 0, role: "application", ariaLabel };
    const layers = [this.#canvas, this.#names, this.#chosenFrame, this.#pointedFrame, this.#hint];
    this.element = create("div", properties, ...layers);
    this.element.addEventListener("pointermove", (event) => {
      if (event.pointerType !== "touch") this.#point(this.#tileUnder(event));
    });
    this.element.addEventListener("pointerleave", () => this.#point(null));
    this.element.addEventListener("blur", () => this.#point(null));
    this.element.addEventListener("click", (event) => this.#pick(this.#tileUnder(event)?.place));
    this.element.addEventListener("keydown", (event) => this.#onKey(event));
    new ResizeObserver(() => {
      const isResized = this.element.clientWidth !== this.#size.width;
      if (this.#view && isResized && !matchMedia("print").matches) this.#draw();
    }).observe(this.element);
  }

  // The view has the `folder` that fills the picture, the `chosen` place, and the `colouring`.
  show(view) {
    this.#view = view;
    this.#draw();
  }

  #draw() {
    const { folder, chosen } = this.#view;
    const width = this.element.clientWidth;
    if (!width) return;
    const height = Math.round(Math.min(Math.max(0.4 * width, 380), 460));
    this.#size = { width, height };
    this.element.style.aspectRatio = `${width} / ${height}`;
    this.#tiles = [...tilesOf(folder, { x: 0, y: 0, width, height })];
    this.#paint();
    this.#names.replaceChildren(...this.#tiles.filter(this.#hasRoomForName).map((tile) => this.#name(tile)));
    this.#frame(this.#chosenFrame, this.#tiles.find((tile) => tile.place === chosen));
    this.#point(null);
  }

  #colourOf(file) {
    const { keyOf, isPale } = this.#view.colouring;
    const { colour } = keyOf(file);
    return isPale?.(file) ? paler(colour) : colour;
  }

  // Edges fall on whole pixels, since a blend of tiny tiles would show a colour that the legend lacks.
  #paint() {
    const scale = Math.max(devicePixelRatio, 2);
    this.#canvas.width = this.#size.width * scale;
    this.#canvas.height = this.#size.height * scale;
    const context = this.#canvas.getContext("2d");
    for (const { place, x, y, width, height } of this.#tiles) {
      if (place.isFolder) continue;
      const gap = Math.min(width, height) >= 4 ? 1 : 0;
      const left = Math.round(x * scale);
      const top = Math.round(y * scale);
      const right = Math.round((x + width) * scale) - gap;
      const bottom = Math.round((y + height) * scale) - gap;
      context.fillStyle = this.#colourOf(place);
      context.fillRect(left, top, right - left, bottom - top);
    }
  }

  #hasRoomForName({ title, width, height }) {
    return title && width >= 44 && height >= 17;
  }

  #name(tile) {
    const { place, title } = tile;
    const name = create("span", { className: place.isFolder ? "folder" : "" }, title);
    if (!place.isFolder) name.style.color = inkOn(this.#colourOf(place));
    this.#frame(name, tile);
    return name;
  }

  #frame(element, tile) {
    element.hidden = !tile;
    if (!tile) return;
    const { width, height } = this.#size;
    element.style.left = `${(100 * tile.x) / width}%`;
    element.style.top = `${(100 * tile.y) / height}%`;
    element.style.width = `${(100 * tile.width) / width}%`;
    element.style.height = `${(100 * tile.height) / height}%`;
  }

  #tileUnder({ clientX, clientY }) {
    const { left, top } = this.element.getBoundingClientRect();
    const across = clientX - left;
    const down = clientY - top;
    const holds = ({ x, y, width, height }) => across >= x && across < x + width && down >= y && down < y + height;
    return this.#tiles.findLast(holds) ?? null;
  }

  #point(tile) {
    if (tile === this.#pointed) return;
    this.#pointed = tile;
    this.#frame(this.#pointedFrame, tile);
    this.#hint.hidden = !tile;
    if (!tile) return;
    const { place } = tile;
    const { title, keyOf } = this.#view.colouring;
    const facts = [counted(place.lines, "line")];
    if (!place.isFolder) facts.push(`${title}: ${keyOf(place).text}`);
    this.#hint.replaceChildren(create("b", {}, ...breakable(place.path)), ...facts.map((fact) => create("div", {}, fact)));
    // It keeps within the picture, at the edge that is further from the tile.
    const across = (100 * (tile.x + tile.width / 2)) / this.#size.width;
    this.#hint.style.left = `${across}%`;
    this.#hint.style.translate = `-${across}%`;
    this.#hint.classList.toggle("above", tile.y > this.#size.height / 2);
  }

  #pick(place) {
    if (place) this.#choose(place);
  }

  #onKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const { folder, chosen } = this.#view;
    if (event.key in KEY_STEPS) {
      const outermost = this.#tiles.filter((tile) => tile.depth === 0);
      const present = outermost.findIndex((tile) => tile.place === (this.#pointed?.place ?? chosen));
      const next = present < 0 ? 0 : (present + KEY_STEPS[event.key]) % outermost.length;
      this.#point(outermost.at(next) ?? null);
    } else if (event.key === "Enter") {
      this.#pick(this.#pointed?.place);
    } else if (event.key === "Backspace") {
      this.#pick(folder.parent);
    } else {
      return;
    }
    event.preventDefault();
  }
}
