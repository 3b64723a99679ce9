// Patches an element to match a newer rendering. Unchanged nodes are kept, which preserves focus, selection and input.

// These attributes hold client-side state. The server never renders them.
const CLIENT_ATTRIBUTES = new Set(["open", "aria-busy", "data-current", "data-editing", "data-unsaved", "data-arrived"]);

export function morph(old, fresh, { skip, onAdded } = {}) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old === skip || old.isEqualNode(fresh)) return;
  // A select in an open menu holds a choice that has not been sent yet.
  const chosen = old.matches("select:not(.menu[open] *)") ? fresh.value : null;
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && !CLIENT_ATTRIBUTES.has(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  // The content of such a menu is fetched by itself.
  if (!old.hasAttribute("data-source")) morphChildren(old, fresh, { skip, onAdded });
  if (chosen !== null) old.value = chosen;
}

function morphChildren(old, fresh, options) {
  const wanted = [...fresh.childNodes];
  const counterparts = matchNodes([...old.childNodes], wanted);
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

// Elements are matched by id, or else by tag and class in order. A text node matches only one after the same element.
// Otherwise the whitespace between rows would stay in place while the rows moved around it, and they would lose focus.
function matchNodes(existing, wanted) {
  const candidates = Map.groupBy(existing, identity);
  return wanted.map((node) => candidates.get(identity(node))?.shift());
}

function identity(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return `after ${node.previousSibling ? identity(node.previousSibling) : ""}`;
  return `${node.nodeName} ${node.getAttribute("id") ?? node.classList[0] ?? ""}`;
}
