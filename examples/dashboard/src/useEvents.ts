import { CombinedGraphQLErrors, type TypedDocumentNode } from "@apollo/client";
import { useApolloClient } from "@apollo/client/react";
import { useEffect, useEffectEvent, useRef, useState } from "react";
import { defer, repeat, retry, tap, throwError, timer } from "rxjs";

const RETRY_MS = 1000;
const TRANSIENT_CODES: unknown[] = ["UNAVAILABLE", "RATE_LIMITED", "INTERNAL"];

interface Options<Event> {
  /** The list's `streamCursor`. Only the first counts: a later page's would skip the events in between. */
  from: string | undefined;
  /** Set this while a page loads, or its rows could overwrite newer events. None is lost meanwhile. */
  paused: boolean;
  onEvent: (event: Event) => void;
  /** The server no longer has the events, so the list must be read again. */
  onExpired: () => void;
}

function codeOf(error: unknown): unknown {
  return CombinedGraphQLErrors.is(error) ? error.errors[0]?.extensions?.code : undefined;
}

/** A lost connection has no code. */
function isTransient(error: unknown): boolean {
  return codeOf(error) === undefined || TRANSIENT_CODES.includes(codeOf(error));
}

/** Handle each event once, through lost connections and restarts. Returns the error that ended the stream, if any. */
export function useEvents<Event extends { cursor: string }>(
  query: TypedDocumentNode<{ event: Event }, { after: string }>,
  { from, paused, onEvent, onExpired }: Options<Event>,
): Error | undefined {
  const client = useApolloClient();
  const latest = useRef<string>(undefined);
  const [failure, setFailure] = useState<Error>();
  const handle = useEffectEvent(onEvent);
  const expire = useEffectEvent(onExpired);

  useEffect(() => {
    if (from === undefined || paused) return;
    const first = (latest.current ??= from);
    const events = defer(() => client.subscribe({ query, variables: { after: latest.current ?? first } })).pipe(
      tap(({ error }) => {
        if (error) throw error as Error;
      }),
      retry({ delay: (error: unknown) => (isTransient(error) ? timer(RETRY_MS) : throwError(() => error)) }),
      repeat({ delay: RETRY_MS }),
    );
    const subscription = events.subscribe({
      next({ data }) {
        if (!data) return;
        handle(data.event);
        latest.current = data.event.cursor;
      },
      error(error: Error) {
        if (codeOf(error) === "CURSOR_EXPIRED") expire();
        else setFailure(error);
      },
    });
    return () => {
      subscription.unsubscribe();
    };
  }, [client, query, from, paused]);

  return failure;
}
