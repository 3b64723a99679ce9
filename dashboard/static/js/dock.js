// The dock is the strip at the foot of the window that holds the notices and the selection's bar. The page ends above it.

import { currentRow, rowOf } from "./rows.js";

export function keepDockClear() {
  const dock = document.getElementById("dock");
  let height = 0;
  new ResizeObserver(() => {
    const formerTop = innerHeight - height;
    height = dock.offsetHeight;
    // The style sheets add this to the page's length, and to the margin that scrolling leaves.
    document.documentElement.style.setProperty("--dock", `${height}px`);
    const focused = document.activeElement.closest("#page *");
    for (const inUse of [currentRow(), focused && (rowOf(focused) ?? focused)].filter(Boolean)) {
      const { top, bottom } = inUse.getBoundingClientRect();
      if (top < formerTop && bottom > innerHeight - height) inUse.scrollIntoView({ block: "nearest" });
    }
  }).observe(dock);
}
