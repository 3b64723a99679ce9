import { ApolloProvider, useReactiveVar } from "@apollo/client/react";
import { StrictMode, useState } from "react";
import { createRoot } from "react-dom/client";

import { connect, isConnected } from "./client";
import { Issues } from "./Issues";
import { Reports } from "./Reports";

function Lists({ apiKey, onExpired }: { apiKey: string; onExpired: () => void }) {
  const [client] = useState(() => connect(apiKey));
  return (
    <ApolloProvider client={client}>
      <Issues onExpired={onExpired} />
      <Reports onExpired={onExpired} />
    </ApolloProvider>
  );
}

function App() {
  // The key stays in memory. Each new generation starts with an empty cache.
  const [session, setSession] = useState({ key: "", generation: 0 });
  const live = useReactiveVar(isConnected);

  function start(key: string) {
    setSession({ key, generation: session.generation + 1 });
  }

  return (
    <>
      <header>
        <h1>Backchannel</h1>
        <form
          action={(form) => {
            start(form.get("key") as string);
          }}
        >
          <label>
            Key <input name="key" type="password" autoComplete="off" required />
          </label>
          <button>Connect</button>
        </form>
        <p role="status">{live ? "Live" : "Not connected"}</p>
      </header>
      <main>
        {session.key && (
          <Lists
            key={session.generation}
            apiKey={session.key}
            onExpired={() => {
              start(session.key);
            }}
          />
        )}
      </main>
    </>
  );
}

const root = document.getElementById("app");
if (root) {
  createRoot(root).render(
    <StrictMode>
      <App />
    </StrictMode>,
  );
}
