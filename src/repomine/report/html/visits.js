// Remembers how the reader left each entry of the browser's history, so that Back and a reload restore it.
//
// When the address changes, the entry that was left can no longer be written to. So an entry holds only a key,
// and the visits lie in a store of their own.

const VISITS_KEY = `repomine ${location.pathname}`;
const MOST_VISITS = 100;
const visits = new Map(storedVisits());
let visitKey = null;

function storedVisits() {
  try {
    return JSON.parse(sessionStorage.getItem(VISITS_KEY));
  } catch {
    return []; // The browser may deny a page its storage.
  }
}

function storeVisits() {
  try {
    sessionStorage.setItem(VISITS_KEY, JSON.stringify([...visits].slice(-MOST_VISITS)));
  } catch {
    // Back still works, until the page is left.
  }
}

function leaveVisit(visit) {
  if (visitKey === null) return;
  visits.delete(visitKey);
  visits.set(visitKey, visit);
  visitKey = null;
}

// How the present entry was left, if the reader has been here.
function earlierVisit() {
  return visits.get(history.state?.key);
}

// Call it once the page shows the present entry.
function beginVisit() {
  if (!history.state?.key) history.replaceState({ key: `${Date.now()} ${Math.random()}` }, "");
  visitKey = history.state.key;
}

// The browser would scroll before the page has its height.
history.scrollRestoration = "manual";
