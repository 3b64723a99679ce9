// State that outlasts a page. Keys begin with the project's path, so projects and servers on one origin share nothing.

import { pageTo } from "./paths.js";

/** Returns the accessors of one JSON value in `area`. Setting null removes it. */
export function stored(area, name) {
  const key = pageTo(`/${name}`);
  return {
    get: () => JSON.parse(area.getItem(key)),
    set: (value) => (value === null ? area.removeItem(key) : area.setItem(key, JSON.stringify(value))),
  };
}

/** Whether this page was reached by Back, Forward or a reload. */
export const isReturning = () => performance.getEntriesByType("navigation")[0]?.type !== "navigate";
