// Runs in a relay's private network: opens each route's address there, and hands the socket to its parent.
import { once } from 'node:events';
import { createServer } from 'node:net';
import type { Route } from './relay.js';

for (const [index, { address, port }] of (JSON.parse(process.argv[2]!) as Route[]).entries()) {
  const server = createServer().listen(port, address);
  await once(server, 'listening');
  await new Promise((sent) => process.send!(index, server, {}, sent));
}
process.exit();
