/**
 * Sees what a handler throws. The SDKs keep only the message and have no hook, so this wraps two private members. If
 * either goes, failures are still reported, but from their text alone.
 */

import { dig, type JsonObject } from "./json";
import { CALL_METHODS } from "./outcomes";

type Handler = (...given: unknown[]) => unknown;

/** Call `note` with the request's id and the exception, before the SDK answers. */
export function watchExceptions(server: object, lowLevel: object, note: (id: unknown, thrown: unknown) => void): void {
  const watched =
    (handler: Handler): Handler =>
    (...given) => {
      // A handler's last argument is its context, in which SDK 2 nests the id.
      const noteThrown = (thrown: unknown) =>
        note(dig(given.at(-1), "requestId") ?? dig(given.at(-1), "mcpReq", "id"), thrown);
      try {
        const running = handler(...given);
        if (running instanceof Promise) running.catch(noteThrown);
        return running;
      } catch (thrown) {
        noteThrown(thrown);
        throw thrown;
      }
    };

  // An `McpServer` catches its tools' exceptions before they leave the request's handler.
  const execute = dig(server, "executeToolHandler");
  if (typeof execute === "function")
    (server as JsonObject).executeToolHandler = watched((execute as Handler).bind(server));

  const handlers = dig(lowLevel, "_requestHandlers");
  if (!(handlers instanceof Map)) return;
  const methods = typeof execute === "function" ? CALL_METHODS.slice(1) : CALL_METHODS;
  const get = handlers.get.bind(handlers) as (method: string) => Handler | undefined;
  handlers.get = (method: string) => {
    const handler = get(method);
    return handler && methods.includes(method) ? watched(handler) : handler;
  };
}
