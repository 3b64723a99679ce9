// Translates between the application's paths and the browser's, which also have the sub-path and the project.

// This file is served at PREFIX/static/VERSION/js/paths.js.
const root = new URL("../../..", import.meta.url).pathname.slice(0, -1);

/** The project that the page was rendered for. Every request names it, whatever other tabs sign in to. */
export const { project } = document.querySelector("main").dataset;

/** The environment that the picker has chosen, or the empty text for all. */
export const { environment } = document.querySelector("main").dataset;

/** Returns the browser's path for one of the application's that belongs to no project, such as `/login`. */
export function pathTo(path) {
  return root + path;
}

/** Returns the browser's path for one of this project's pages, such as `/issues`. */
export function pageTo(path) {
  return pathTo(`/p/${project}${path}`);
}

/** Returns the address of one of this project's pages, in the chosen environment. */
export function addressOf(path) {
  const address = new URL(pageTo(path), location.href);
  if (environment) address.searchParams.set("environment", environment);
  return address.href;
}

export const graphqlPath = pathTo(`/graphql?project=${project}`);

/** Returns the current page's path and query, as the application knows them. */
export function currentPage() {
  return location.pathname.slice(location.pathname.startsWith(`${root}/`) ? root.length : 0) + location.search;
}

/** Puts the project in an address that lacks it, so that a reload, Back and a bookmark stay in that project. */
export function bindAddress() {
  if (project && !location.pathname.startsWith(pageTo(""))) history.replaceState(null, "", pageTo(currentPage()) + location.hash);
}
