import { ApolloClient, ApolloLink, HttpLink, InMemoryCache, makeVar } from "@apollo/client";
import { GraphQLWsLink } from "@apollo/client/link/subscriptions";
import { relayStylePagination } from "@apollo/client/utilities";
import { OperationTypeNode } from "graphql";
import { createClient } from "graphql-ws";

export const isConnected = makeVar(false);

export function connect(key: string): ApolloClient {
  const headers = { Authorization: `Bearer ${key}` };
  const socket = createClient({
    url: `${location.origin.replace(/^http/, "ws")}/graphql`,
    connectionParams: headers,
    // The library's own retry would subscribe again with the first cursor, and so repeat events. See `useEvents`.
    retryAttempts: 0,
    on: { connected: () => isConnected(true), closed: () => isConnected(false) },
  });
  const pagination = relayStylePagination(["filter", "sort"]);
  return new ApolloClient({
    link: ApolloLink.split(
      ({ operationType }) => operationType === OperationTypeNode.SUBSCRIPTION,
      new GraphQLWsLink(socket),
      new HttpLink({ uri: "/graphql", headers }),
    ),
    cache: new InMemoryCache({ typePolicies: { Query: { fields: { issues: pagination, feedbackList: pagination } } } }),
  });
}
