// What all parts of a page need: elements, words for numbers, and what lies packed in the file.

// Children that are strings become text, and never markup.
function create(name, properties = {}, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children);
  return element;
}

// A path that must wrap does so after a folder.
function breakable(text) {
  return text.split(/(?<=\/)/).flatMap((piece) => [piece, create("wbr")]);
}

// A test for texts in lower case.
function hasEveryWordOf(typed) {
  const words = typed.toLowerCase().split(/\s+/);
  return (text) => words.every((word) => text.includes(word));
}

function withCommas(number) {
  return number.toLocaleString("en");
}

function counted(number, one, many = `${one}s`) {
  return `${withCommas(number)} ${number === 1 ? one : many}`;
}

// As in the findings, a part is never rounded to none or to all.
function percent(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  if (share >= 0.9995 && share < 1) return ">99.9%";
  const isNearAnEnd = (share > 0 && share < 0.095) || (share >= 0.995 && share < 1);
  return `${(100 * share).toFixed(isNearAnEnd ? 1 : 0)}%`;
}

async function unpacked(id) {
  const text = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(text.length).map((_, place) => text.charCodeAt(place));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).text();
}

// The data that belongs to a card, or null if it has none or the file had no room for it.
async function annexOf(card) {
  const id = card.dataset.annex;
  return id && document.getElementById(id) ? JSON.parse(await unpacked(id)) : null;
}

const QUERY_ADVICE = "To ask about all rows, use the command repomine query.";

// What to do where the file had no room.
function adviceForRoom() {
  const command = document.getElementById("chooser")?.dataset.command;
  const isOfOne = command && chosenInAddress().repo;
  return isOfOne ? `To get the whole page, run: ${command}` : QUERY_ADVICE;
}
