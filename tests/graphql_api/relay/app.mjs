// Pages each connection both ways and refetches each kind of node through Relay's store. Prints what the store held.
import Relay from "relay-runtime";

const [url, key, issueId] = process.argv.slice(2);
const PAGE_SIZE = 2;

async function send({ text }, variables) {
  const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
  const response = await fetch(url, { method: "POST", headers, body: JSON.stringify({ query: text, variables }) });
  const body = await response.json();
  if (body.errors) throw new Error(JSON.stringify(body.errors));
  return body;
}

function newEnvironment() {
  return new Relay.Environment({
    network: Relay.Network.create(send),
    store: new Relay.Store(new Relay.RecordSource()),
    getDataID: ({ id }, type) => id && `${type}:${id}`,
  });
}

// Runs a fragment's generated query, and reads the fragment from the store.
async function read(environment, name, variables) {
  const fragment = (await import(`./__generated__/fragments_${name}.graphql.js`)).default;
  const { operation, fragmentPathInResult } = fragment.metadata.refetch;
  const data = await Relay.fetchQuery(environment, operation, variables).toPromise();
  const reference = fragmentPathInResult.reduce((parent, field) => parent[field], data);
  return environment.lookup(Relay.getSelector(fragment, reference)).data;
}

async function readAll(name, field, backwards, variables) {
  const environment = newEnvironment();
  for (let cursor = null; ; ) {
    const place = backwards ? { last: PAGE_SIZE, before: cursor } : { first: PAGE_SIZE, after: cursor };
    const { edges, pageInfo } = (await read(environment, name, { ...variables, ...place }))[field];
    if (!(backwards ? pageInfo.hasPreviousPage : pageInfo.hasNextPage)) {
      return edges.map(({ node }) => node.id ?? node.seq ?? node.feedback.id);
    }
    cursor = backwards ? pageInfo.startCursor : pageInfo.endCursor;
  }
}

const pages = {};
for (const [name, field, variables] of [
  ["issues", "issues"],
  ["reports", "feedbackList"],
  ["issueReports", "feedback", { id: issueId }],
  ["messages", "messages"],
  ["timeline", "sessionTimeline"],
  ["ledger", "ledger"],
]) {
  pages[name] = [await readAll(name, field, false, variables), await readAll(name, field, true, variables)];
}

const nodes = {};
for (const name of ["issue", "report", "message"]) {
  nodes[name] = await read(newEnvironment(), name, { id: pages[`${name}s`][0][0] });
}
console.log(JSON.stringify({ pages, nodes }));
