// Lets a page post a form only once. A second request would cancel the first, whose one-time link or code may be spent by then.

// The owner may stop the request and stay on the page, which no event reports.
const BLOCK_MS = 10_000;

let blockedUntil = 0;

addEventListener("pageshow", ({ persisted }) => persisted && (blockedUntil = 0));
document.addEventListener("submit", (event) => {
  if (!event.target.matches("[method=post]")) return;
  if (Date.now() < blockedUntil) event.preventDefault();
  else blockedUntil = Date.now() + BLOCK_MS;
});
