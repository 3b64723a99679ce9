// PostGraphile over the schema `peer`, on the port in the first argument. libpq's PG* variables name the database.
import { createServer } from "node:http";
import pg from "pg";
import { postgraphile } from "postgraphile";
import { jsonParse } from "postgraphile/@dataplan/json";
import { makePgService } from "postgraphile/adaptors/pg";
import { context, listen } from "postgraphile/grafast";
import { grafserv } from "postgraphile/grafserv/node";
import { PostGraphileAmberPreset } from "postgraphile/presets/amber";
import { extendSchema } from "postgraphile/utils";

const announcements = extendSchema({
  typeDefs: `
    type Announced { id: ID, sessionId: String, category: String, severity: String, description: String, createdAt: String }
    type Announcement { feedback: Announced }
    extend type Subscription { feedbackAdded: Announcement }
  `,
  objects: {
    Subscription: {
      plans: {
        feedbackAdded: {
          subscribePlan: () => listen(context().get("pgSubscriber"), "reports", jsonParse),
          plan: ($row) => $row,
        },
      },
    },
    Announcement: { plans: { feedback: ($row) => $row } },
  },
});

const pool = new pg.Pool({ max: Number(process.env.POOL_SIZE) });
const service = postgraphile({
  extends: [PostGraphileAmberPreset],
  plugins: [announcements],
  // It would offer conditions on the first column of each index only, which is the project.
  disablePlugins: ["PgIndexBehaviorsPlugin"],
  pgServices: [makePgService({ pool, schemas: ["peer"], pubsub: true })],
  grafserv: { websockets: true, graphiql: false },
}).createServ(grafserv);

const server = createServer();
await service.addTo(server);
await service.ready();
server.listen({ port: Number(process.argv[2]), host: "127.0.0.1", backlog: 4096 });
