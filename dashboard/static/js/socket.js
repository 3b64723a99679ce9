// Subscriptions over one graphql-transport-ws socket, which is opened again whenever it is lost.

const SIGNED_OUT = 4403;
const HEARTBEAT_MS = 15_000;
const LONGEST_WAIT_MS = 5000;

export class Socket {
  #subscriptions = [];
  #onState;
  #socket = null;
  #failures = 0;
  #heard = false;
  #retry;

  /** `onState` is told "open", "reconnecting" or "ended". */
  constructor(onState) {
    this.#onState = onState;
    setInterval(() => this.#checkPulse(), HEARTBEAT_MS);
    addEventListener("offline", () => this.#socket && this.#lose());
  }

  /** `variables` is read at each connection, so a subscription resumes from whatever cursor it then holds. */
  subscribe({ query, variables = {}, onData, onError }) {
    this.#subscriptions.push({ query, variables, onData, onError });
  }

  open() {
    clearTimeout(this.#retry);
    const socket = new WebSocket(`${location.origin.replace("http", "ws")}/graphql`, "graphql-transport-ws");
    socket.onopen = () => this.#send({ type: "connection_init" });
    socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    socket.onclose = ({ code }) => this.#lose(code);
    this.#socket = socket;
    this.#heard = true;
  }

  close() {
    clearTimeout(this.#retry);
    if (!this.#socket) return;
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
    this.#socket = null;
  }

  #receive({ type, id, payload }) {
    this.#heard = true;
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
      this.#lose();
    }
  }

  #lose(code) {
    this.close();
    if (code === SIGNED_OUT) return this.#onState("ended");
    this.#onState("reconnecting");
    const wait = Math.min(250 * 2 ** this.#failures++, LONGEST_WAIT_MS);
    this.#retry = setTimeout(() => this.open(), wait * (0.5 + Math.random() / 2));
  }

  // A connection that a sleep or a change of network has cut can look open for minutes.
  #checkPulse() {
    if (!this.#socket) return;
    if (!this.#heard) return this.#lose();
    this.#heard = false;
    if (this.#socket.readyState === WebSocket.OPEN) this.#send({ type: "ping" });
  }

  #send(message) {
    this.#socket.send(JSON.stringify(message));
  }
}
