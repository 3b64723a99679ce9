import { defineConfig } from "vite";

// The proxy gives the page and the API one origin, so the server needs no CORS setting.
export default defineConfig({
  server: { proxy: { "/graphql": { target: process.env.BACKCHANNEL_URL ?? "http://127.0.0.1:8400", ws: true } } },
});
