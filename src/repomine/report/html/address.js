// The address holds what the reader chose: `repo`, and on its map `path`, `person` and `colour`.
// So Back, a reload and a bookmark all agree with the page.

function chosenInAddress() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

// The present address with these changes. Null takes a choice back.
function addressWith(changes) {
  const choices = Object.entries({ ...chosenInAddress(), ...changes }).filter(([, value]) => value !== null);
  // A bare "#" would scroll to the top.
  return `#${new URLSearchParams(choices.length ? choices : { path: "" })}`;
}
