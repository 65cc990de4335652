import { spawn } from 'node:child_process';
import { removeFolder } from './collect.js';

const GATHER_MS = 1_000;

/** Removes the folders of recorded attempts in batches, beside the run: freeing a folder can block for milliseconds. */
export class Sweeper {
  private pending: string[] = [];
  private timer?: NodeJS.Timeout;
  private sweeping = Promise.resolve();

  add(folder: string): void {
    this.pending.push(folder);
    this.timer ??= setTimeout(() => this.sweep(), GATHER_MS);
  }

  /** Ends once every folder is gone. */
  async close(): Promise<void> {
    clearTimeout(this.timer);
    await this.sweeping;
    for (const folder of this.pending.splice(0)) removeFolder(folder);
  }

  private sweep(): void {
    const folders = this.pending.splice(0);
    this.timer = undefined;
    const remove = (): Promise<void> =>
      new Promise((resolve) => {
        // `close` takes up what rm could not remove, such as a folder that the tool made read-only.
        spawn('/bin/rm', ['-rf', '--', ...folders], { stdio: 'ignore' })
          .on('error', () => {})
          .on('close', (code) => {
            if (code !== 0) this.pending.push(...folders);
            resolve();
          });
      });
    this.sweeping = this.sweeping.then(remove);
  }
}
