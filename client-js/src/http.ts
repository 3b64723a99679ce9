/** One HTTP exchange. Node's `fetch` would keep the process alive, so it serves only where `node:http` is missing. */

import type { Agent, ClientRequest, IncomingMessage } from "node:http";

import { definition } from "./definition";
import { backgroundTimer, nodeProcess } from "./runtime";

export interface HttpRequest {
  url: URL;
  headers: Record<string, string>;
  body: string | undefined;
  timeoutSeconds: number;
  /** Let the process exit while the request is under way. */
  background: boolean;
}

export interface HttpResponse {
  status: number;
  retryAfter: string;
  text: string;
}

type Http = Pick<typeof import("node:http"), "Agent" | "request">;

const agents = new Map<string, Agent>();
const underWay = new Set<ClientRequest>();

/** Send the request. Redirects are not followed, since they would take the key to another address. */
export async function exchange(request: HttpRequest): Promise<HttpResponse> {
  const http = nodeProcess?.getBuiltinModule?.(request.url.protocol === "https:" ? "node:https" : "node:http");
  const controller = new AbortController();
  const timer = backgroundTimer(() => controller.abort(), request.timeoutSeconds);
  try {
    return await (http ? overNode(http, request, controller.signal) : overFetch(request, controller.signal));
  } catch (error) {
    throw controller.signal.aborted ? new Error("timed out") : error;
  } finally {
    clearTimeout(timer);
  }
}

/** End every request. One that is still connecting keeps the process alive, even in the background. */
export function abortRequests(): void {
  for (const request of underWay) request.destroy(new Error("the process is exiting"));
}

async function overNode(http: Http, request: HttpRequest, signal: AbortSignal): Promise<HttpResponse> {
  const { url, headers, body } = request;
  const outgoing = http.request(url, { method: body ? "POST" : "GET", headers, signal, agent: agentFor(http, url) });
  if (request.background) outgoing.on("socket", (socket) => socket.unref());
  underWay.add(outgoing);
  try {
    const incoming = await new Promise<IncomingMessage>((resolve, reject) => {
      outgoing.on("response", resolve).on("error", reject).end(body);
    });
    let text = "";
    for await (const chunk of incoming.setEncoding("utf8")) {
      text += chunk as string;
      if (text.length > definition.service.response_bytes) break;
    }
    return { status: incoming.statusCode ?? 0, retryAfter: incoming.headers["retry-after"] ?? "", text };
  } finally {
    underWay.delete(outgoing);
  }
}

function agentFor(http: Http, url: URL): Agent {
  let agent = agents.get(url.origin);
  if (!agent) {
    const isLoopback = definition.service.loopback_hosts.includes(url.hostname);
    // Node reads `proxyEnv` from 22.21 and 24.5 on.
    const options = { keepAlive: false, proxyEnv: isLoopback ? undefined : nodeProcess?.env };
    agents.set(url.origin, (agent = new http.Agent(options)));
  }
  return agent;
}

async function overFetch({ url, headers, body }: HttpRequest, signal: AbortSignal): Promise<HttpResponse> {
  const response = await fetch(url, { method: body ? "POST" : "GET", headers, body, signal, redirect: "manual" });
  const retryAfter = response.headers.get("retry-after") ?? "";
  return { status: response.status, retryAfter, text: await response.text() };
}
