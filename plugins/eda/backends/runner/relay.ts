import { readFileSync, writeFileSync } from 'node:fs';
import { connect, isIPv4, type Server, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { bubblewrap, findProgram } from '../bubblewrap.js';
import type { ImageLayout } from '../image.js';
import { NotStartable, type PlainJob } from './job.js';
import { Shell } from './shell.js';
import { shellWords } from './supervisor.js';

export interface Relay {
  /** Lives in a network where the licence servers are all that there is. */
  shell: Shell;
  hosts: ImageLayout['mounts'][number];
  close(): void;
}

export interface Route {
  host: string;
  port: number;
  /** Where the tool finds `host`. */
  address: string;
}

/**
 * Makes a private network, and listens in it at each server's address. The listening sockets are handed out to this
 * process, which connects what they accept to the real servers. So the sandbox gains no program and no file.
 */
export async function openRelay(job: PlainJob, root: string): Promise<Relay> {
  const routes = routesOf(job.licenseServers);
  const hosts = { host: `${job.folder}/hosts`, at: '/etc/hosts' };
  const names = new Set(routes.filter(({ host }) => !isIPv4(host)).map(({ address, host }) => `${address} ${host}\n`));
  writeFileSync(hosts.host, [...names].join('') + readFileSync(root + hosts.at, 'utf8'));

  const listen = [process.execPath, fileURLToPath(new URL('listen.js', import.meta.url)), JSON.stringify(routes)];
  const { LD_LIBRARY_PATH = '' } = process.env;
  const steps = [
    ...addressCommands(routes).map(shellWords),
    `LD_LIBRARY_PATH=${shellWords([LD_LIBRARY_PATH])} ${shellWords(listen)}`,
    'exec /bin/sh 5>&-',
  ];
  const network = ['--unshare-user', '--unshare-net', '--uid', '0', '--gid', '0', '--cap-add', 'ALL'];
  const servers: Server[] = [];
  const sockets = new Set<Socket>();
  const close = (): void => {
    for (const server of servers) server.close();
    for (const socket of sockets) socket.destroy();
  };
  const serve = (index: unknown, handle: unknown): void => {
    const { host, port } = routes[index as number]!;
    const server = Object.assign(handle as Server, { allowHalfOpen: true, noDelay: true });
    servers.push(server.on('error', () => {}));
    server.on('connection', (tool) => {
      const remote = connect({ host, port, allowHalfOpen: true, noDelay: true });
      for (const socket of [tool, remote]) sockets.add(socket.on('close', () => sockets.delete(socket)));
      // A server that refuses shows to the tool as a connection that closes.
      pipeline(tool, remote, () => {});
      pipeline(remote, tool, () => {});
    });
  };
  try {
    const command = [bubblewrap(), ...network, '--dev-bind', '/', '/', '/bin/sh', '-c', steps.join(' && ')];
    return { shell: await Shell.start(command, serve), hosts, close };
  } catch (error) {
    close();
    throw new Error(`cannot relay to the licence servers: ${(error as Error).message}`, { cause: error });
  }
}

function routesOf(servers: readonly string[]): Route[] {
  const addresses = new Map([['localhost', '127.0.0.1']]);
  return [...new Set(servers.map((server) => server.toLowerCase()))].map((server) => {
    const [, port, host] = /^(\d+)@([\w.-]+)$/.exec(server) ?? [];
    if (!host || Number(port) < 1 || Number(port) > 65_535) {
      throw new NotStartable(`the licence server "${server}" is not port@host`);
    }
    if (!addresses.has(host)) addresses.set(host, isIPv4(host) ? host : `127.27.0.${addresses.size}`);
    return { host, port: Number(port), address: addresses.get(host)! };
  });
}

/** The private network has only 127.0.0.0/8 until it is given more. */
function addressCommands(routes: readonly Route[]): string[][] {
  const addresses = new Set(routes.map(({ address }) => address).filter((address) => !address.startsWith('127.')));
  const ip = findProgram('ip', `${process.env.PATH ?? ''}:/usr/sbin:/sbin`);
  return [...addresses].map((address) => {
    if (ip) return [ip, 'address', 'add', `${address}/32`, 'dev', 'lo'];
    throw new NotStartable(`the licence server ${address} needs a host name, or \`sudo apt-get install iproute2\``);
  });
}
