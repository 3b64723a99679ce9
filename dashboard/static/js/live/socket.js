// Runs subscriptions over one graphql-transport-ws socket, and reconnects when it drops.

import { graphqlPath } from "../paths.js";

const SIGNED_OUT = 4403;
const HEARTBEAT_MS = 15_000;
const MAX_BACKOFF_MS = 5000;

export class Socket {
  #subscriptions = [];
  #onState;
  #socket = null;
  #failures = 0;
  #alive = false;
  #retry;

  /** `onState` is called with "open", "reconnecting" or "ended". */
  constructor(onState) {
    this.#onState = onState;
    setInterval(() => this.#heartbeat(), HEARTBEAT_MS);
    addEventListener("offline", () => this.#socket && this.#onDisconnect());
  }

  /** `variables` is read again on each reconnect, so a subscription resumes from its latest cursor. */
  subscribe({ query, variables = {}, onData, onError }) {
    this.#subscriptions.push({ query, variables, onData, onError });
  }

  open() {
    clearTimeout(this.#retry);
    const socket = new WebSocket(location.origin.replace("http", "ws") + graphqlPath, "graphql-transport-ws");
    socket.onopen = () => this.#send({ type: "connection_init" });
    socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    socket.onclose = ({ code }) => this.#onDisconnect(code);
    this.#socket = socket;
    this.#alive = true;
  }

  close() {
    clearTimeout(this.#retry);
    if (!this.#socket) return;
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
    this.#socket = null;
  }

  #receive({ type, id, payload }) {
    this.#alive = true;
    if (type === "connection_ack") {
      this.#subscriptions.forEach(({ query, variables }, index) =>
        this.#send({ type: "subscribe", id: String(index), payload: { query, variables } }),
      );
      this.#onState("open");
    } else if (type === "pong") {
      this.#failures = 0;
    } else if (type === "next" && payload.data) {
      this.#subscriptions[id].onData(Object.values(payload.data)[0]);
    } else if (id !== undefined) {
      this.#subscriptions[id].onError(type === "error" ? payload[0] : payload?.errors?.[0]);
      this.#onDisconnect();
    }
  }

  #onDisconnect(code) {
    this.close();
    if (code === SIGNED_OUT) return this.#onState("ended");
    this.#onState("reconnecting");
    const wait = Math.min(250 * 2 ** this.#failures++, MAX_BACKOFF_MS);
    this.#retry = setTimeout(() => this.open(), wait * (0.5 + Math.random() / 2));
  }

  // After sleep or a network change, a dead connection can look open for minutes.
  #heartbeat() {
    if (!this.#socket) return;
    if (!this.#alive) return this.#onDisconnect();
    this.#alive = false;
    if (this.#socket.readyState === WebSocket.OPEN) this.#send({ type: "ping" });
  }

  #send(message) {
    this.#socket.send(JSON.stringify(message));
  }
}
