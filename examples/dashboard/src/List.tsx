import type { ErrorLike } from "@apollo/client";
import { type ReactNode, useState } from "react";

interface Props {
  name: string;
  error: ErrorLike | undefined;
  loading: boolean;
  pageInfo: { hasNextPage: boolean; endCursor: string | null } | undefined;
  fetchMore: (options: { variables: { after: string | null } }) => Promise<unknown>;
  children: ReactNode;
}

export function List({ name, error, loading, pageInfo, fetchMore, children }: Props) {
  const [pageError, setPageError] = useState<Error>();
  const shown = error ?? pageError;

  function loadMore(after: string | null) {
    setPageError(undefined);
    fetchMore({ variables: { after } }).catch(setPageError);
  }

  return (
    <section aria-label={name} aria-busy={loading}>
      <h2>{name}</h2>
      {shown && <p role="alert">{shown.message}</p>}
      <ul>{children}</ul>
      {pageInfo?.hasNextPage && (
        <button
          disabled={loading}
          onClick={() => {
            loadMore(pageInfo.endCursor);
          }}
        >
          Load more
        </button>
      )}
    </section>
  );
}
