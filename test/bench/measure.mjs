// Scratch folders, timed commands and the table of results.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';

export const repository = resolve(import.meta.dirname, '../..');

/** A folder of its own, which `removeFolders` removes. */
export class Folder {
  static all = [];
  env = { ...process.env, NX_DAEMON: 'false', NX_TUI: 'false' };

  constructor(files = {}) {
    this.root = mkdtempSync(join(tmpdir(), 'nx-eda-bench-'));
    Folder.all.push(this);
    this.write(files);
  }

  path(name) {
    return join(this.root, name);
  }

  read(name) {
    return readFileSync(this.path(name), 'utf8');
  }

  /** Leaves alone a file that would not change, for the peers that go by its time. */
  write(files) {
    for (const [name, text] of Object.entries(files)) {
      if (existsSync(this.path(name)) && this.read(name) === text) continue;
      mkdirSync(dirname(this.path(name)), { recursive: true });
      writeFileSync(this.path(name), text);
    }
  }

  remove(...names) {
    for (const name of names) rmSync(this.path(name), { recursive: true, force: true });
  }

  /** Throws unless it exits 0. Watching memory takes some time from the command. */
  async run([program, ...args], { watchMemory = false } = {}) {
    const start = performance.now();
    const child = spawn(program, args, { cwd: this.root, env: this.env, stdio: ['ignore', 'pipe', 'pipe'] });
    let [printed, megabytes] = ['', 0];
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (printed += text));
    const watch = watchMemory && setInterval(() => (megabytes = Math.max(megabytes, treeMegabytes(child.pid))), 20);
    const [code] = await once(child, 'close').finally(() => clearInterval(watch));
    if (code !== 0) throw new Error(`${program} ${args.join(' ')} failed:\n${printed.slice(-2000)}`);
    return { seconds: (performance.now() - start) / 1000, megabytes, printed };
  }

  async close() {
    spawnSync('chmod', ['-R', 'u+w', this.root]);
    this.remove('.');
  }
}

export async function removeFolders() {
  for (const folder of Folder.all.splice(0)) await folder.close();
}

/** The memory of a process and its descendants. A page that they share counts once. */
export function treeMegabytes(pid) {
  try {
    const own = Number(/^Pss:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8'))[1]) * 1.024e-3;
    const children = readdirSync(`/proc/${pid}/task`).flatMap(
      (task) => readFileSync(`/proc/${pid}/task/${task}/children`, 'utf8').match(/\d+/g) ?? [],
    );
    return children.reduce((sum, child) => sum + treeMegabytes(child), own);
  } catch {
    // It has just ended.
    return 0;
  }
}

export async function timed(work) {
  const start = performance.now();
  await work();
  return { seconds: (performance.now() - start) / 1000 };
}

/** Samples by work and by who did it. */
export class Table {
  rows = new Map();

  /** `result` has `seconds`, or is a number in the unit that `work` names. */
  add(work, who, result) {
    const row = this.rows.get(work) ?? this.rows.set(work, new Map()).get(work);
    row.set(who, [...(row.get(who) ?? []), result.seconds ?? result]);
  }

  /** Each ratio is to the first of its work. */
  print() {
    const short = (number) => (number >= 100 || Number.isInteger(number) ? number.toFixed(0) : number.toPrecision(3));
    for (const [work, row] of this.rows) {
      console.log(`  ${work}`);
      let first;
      for (const [who, samples] of row) {
        const sorted = samples.toSorted((a, b) => a - b);
        const median = (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
        const spread = sorted.length > 1 ? `(${short(sorted[0])}-${short(sorted.at(-1))})` : '';
        const ratio = first ? `${(median / first).toFixed(2)}x` : '';
        first ??= median;
        console.log(`    ${who.padEnd(40)}${short(median).padStart(8)} ${spread.padEnd(16)}${ratio.padStart(8)}`);
      }
    }
  }
}
