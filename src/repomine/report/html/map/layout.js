// Lays a folder out as a squarified treemap (Bruls, Huizing and van Wijk, 2000).
//
// From the largest on, places are put in a strip along the shorter side of the space that is left. The strip
// takes one more for as long as that brings its most oblong tile nearer to a square.

const FOLDER_TITLE_HEIGHT = 17;
const FOLDER_MARGIN = 2;

// How oblong the worst tile of a strip is, from the areas of the strip and of its two extremes.
function worstRatio(side, area, largest, smallest) {
  const thicknessSquared = (area / side) ** 2;
  return Math.max(largest / thicknessSquared, thicknessSquared / smallest);
}

// `places` fall by their lines, and the whole box stands for `lines`.
function* squarified(places, lines, box) {
  const scale = (box.width * box.height) / lines;
  const areas = places.map((place) => place.lines * scale);
  let { x, y, width, height } = box;
  let start = 0;
  while (start < places.length && width > 0 && height > 0) {
    const side = Math.min(width, height);
    let end = start + 1;
    let area = areas[start];
    while (end < places.length) {
      const present = worstRatio(side, area, areas[start], areas[end - 1]);
      if (worstRatio(side, area + areas[end], areas[start], areas[end]) > present) break;
      area += areas[end];
      end += 1;
    }
    const thickness = area / side;
    const isUpright = width >= height;
    let along = 0;
    for (let next = start; next < end; next += 1) {
      const length = areas[next] / thickness;
      const place = places[next];
      if (isUpright) yield { place, x, y: y + along, width: thickness, height: length };
      else yield { place, x: x + along, y, width: length, height: thickness };
      along += length;
    }
    if (isUpright) {
      x += thickness;
      width -= thickness;
    } else {
      y += thickness;
      height -= thickness;
    }
    start = end;
  }
}

// A folder that holds only a folder shares its tile with that one.
function innermost(folder) {
  const children = drawnChildren(folder);
  return children.length === 1 && children[0].isFolder ? innermost(children[0]) : folder;
}

// A frame takes area from the files, so only a large folder gets a title, and a tiny one not even a margin.
function framed(tile) {
  const hasTitle = tile.width >= 50 && tile.height >= 3 * FOLDER_TITLE_HEIGHT;
  let margin = 0;
  if (hasTitle) margin = FOLDER_MARGIN;
  else if (Math.min(tile.width, tile.height) >= 20) margin = FOLDER_MARGIN / 2;
  const top = hasTitle ? FOLDER_TITLE_HEIGHT : margin;
  const inside = {
    x: tile.x + margin,
    y: tile.y + top,
    width: tile.width - 2 * margin,
    height: tile.height - top - margin,
  };
  return { hasTitle, inside };
}

// The tiles of all that is in a folder. A folder's tile comes before those within it.
function* tilesOf(folder, box, depth = 0) {
  for (const tile of squarified(drawnChildren(folder), folder.lines, box)) {
    if (!tile.place.isFolder) {
      yield { ...tile, depth, title: tile.place.name };
      continue;
    }
    const place = innermost(tile.place);
    const { hasTitle, inside } = framed(tile);
    const title = hasTitle ? place.path.slice(tile.place.path.length - tile.place.name.length) : "";
    yield { ...tile, place, depth, title };
    yield* tilesOf(place, inside, depth + 1);
  }
}
