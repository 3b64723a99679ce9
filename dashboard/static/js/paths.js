// Translates between the application's paths and the browser's, which differ under a sub-path.

// This file is served at PREFIX/static/VERSION/js/paths.js.
const root = new URL("../../..", import.meta.url).pathname.slice(0, -1);

/** Returns the browser's path for one of the application's, such as `/issues`. */
export function pathTo(path) {
  return root + path;
}

/** Returns the current page's path and query, as the application knows them. */
export function currentPage() {
  return location.pathname.slice(location.pathname.startsWith(`${root}/`) ? root.length : 0) + location.search;
}
