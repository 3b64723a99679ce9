// Brings an element into line with a newer rendering of it. Whatever has not changed stays the same node, and so
// keeps its focus, its selection and what has been typed into it.

// State that belongs to the reader. The server never renders these.
const OWN = new Set(["open", "aria-busy", "data-current", "data-editing", "data-arrived"]);

export function morph(old, fresh, { skip, onAdded } = {}) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old === skip || old.isEqualNode(fresh)) return;
  const chosen = old instanceof HTMLSelectElement ? fresh.value : null;
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && !OWN.has(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morphChildren(old, fresh, { skip, onAdded });
  if (chosen !== null) old.value = chosen;
}

function morphChildren(old, fresh, options) {
  const wanted = [...fresh.childNodes];
  const counterparts = pairUp([...old.childNodes], wanted);
  const kept = new Set(counterparts);
  for (const child of [...old.childNodes]) if (!kept.has(child)) child.remove();

  let place = old.firstChild;
  wanted.forEach((child, index) => {
    const counterpart = counterparts[index];
    if (counterpart && counterpart === place) place = place.nextSibling;
    else old.insertBefore(counterpart ?? child, place);
    if (counterpart) morph(counterpart, child, options);
    else options.onAdded?.(child);
  });
}

// Elements pair by id, and failing that by kind, in order. Text pairs only with text that follows the same element:
// otherwise the spaces between rows would hold their places while the rows were moved around them, and lost focus.
function pairUp(existing, wanted) {
  const candidates = Map.groupBy(existing, identity);
  return wanted.map((node) => candidates.get(identity(node))?.shift());
}

function identity(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return `after ${node.previousSibling ? identity(node.previousSibling) : ""}`;
  return `${node.nodeName} ${node.getAttribute("id") ?? node.classList[0] ?? ""}`;
}
