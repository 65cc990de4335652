import { spawn, type ChildProcess } from 'node:child_process';
import type { Socket } from 'node:net';
import { Pipe } from './pipe.js';
import { kill } from './processes.js';
import { shellWords } from './supervisor.js';

/** Standard output carries nothing. It closes when we die, and the shell and its bubblewrap are then killed. */
const PREAMBLE = '( (read -r _ <&1; kill -KILL 0) & ); echo "shell $$" >&2\n';

/** Starts one sandbox after another. A shell forks several times faster than Node, and does not block us meanwhile. */
export class Shell {
  alive = true;
  /** What the shell and its children have written to standard error since the last order. */
  said = '';
  /** The shell's own process, which is not `child` where that starts it. */
  pid = 0;
  readonly child: ChildProcess;
  private changed = (): void => {};

  /** `command` must end by becoming `/bin/sh`. With `ipc` it has a channel to us on descriptor 5. */
  private constructor(
    readonly pipe: Pipe,
    [program, ...args]: readonly string[],
    ipc: boolean,
  ) {
    this.child = spawn(program!, args, {
      env: {},
      stdio: ['pipe', 'pipe', 'pipe', 'ignore', pipe.kept, ipc ? 'ipc' : 'ignore'],
      detached: true,
    });
    const hear = (text: string): void => {
      this.said += text;
      this.changed();
    };
    const die = (text: string): void => {
      this.end();
      this.alive = false;
      hear(text);
    };
    this.child.stderr?.on('data', hear);
    this.child.stdin?.on('error', () => {});
    this.child.on('exit', () => this.end());
    this.child.on('error', (error) => die(error.message)).on('close', () => die(''));
  }

  static async start(command = ['/bin/sh'], onMessage?: (message: unknown, handle: unknown) => void): Promise<Shell> {
    const shell = new Shell(await Pipe.take(), command, onMessage !== undefined);
    if (onMessage) shell.child.on('message', onMessage);
    shell.pid = Number(await shell.order(PREAMBLE, /^shell (\d+)\n/m));
    if (shell.pid) return shell;
    shell.pipe.discard();
    throw new Error(shell.said.trim() || 'the shell that starts sandboxes died');
  }

  /** Runs bubblewrap with its output on the pipe. Gives its exit code, or nothing if the shell died. */
  run(bubblewrap: string, options: readonly string[], command: readonly string[]): Promise<string | undefined> {
    // Options hold secrets, so they go through a builtin and are on no command line.
    const start = `printf '%s\\0' ${shellWords(options)} | ${shellWords([bubblewrap, '--args', '3', '--', ...command])}`;
    // The braces keep half an order from running.
    const order = `{ ${start} 3<&0 </dev/null >/proc/self/fd/4 4<&-; echo "done $?" >&2; }\n`;
    return this.order(order, /^done (\d+)\n/m);
  }

  /** An idle shell does not keep this process alive. */
  hold(held: boolean): void {
    const { child } = this;
    for (const handle of [child, child.stdout as Socket, child.stderr as Socket]) handle[held ? 'ref' : 'unref']();
  }

  end(): void {
    if (this.alive && this.child.pid) kill(-this.child.pid);
  }

  private order(script: string, reply: RegExp): Promise<string | undefined> {
    this.said = '';
    this.child.stdin?.write(script);
    return new Promise((resolve) => {
      this.changed = () => {
        const found = reply.exec(this.said);
        if (found) this.said = this.said.replace(reply, '');
        if (found || !this.alive) resolve(found?.[1]);
      };
      this.changed();
    });
  }
}
