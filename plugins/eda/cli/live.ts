import { stripVTControlCharacters } from 'node:util';
import type { Progress } from '../harness/progress.js';
import { inCi } from '../harness/session.js';
import { wantsColor } from './output.js';

type Stream = Pick<NodeJS.WriteStream, 'write'> & Partial<Pick<NodeJS.WriteStream, 'isTTY' | 'columns' | 'rows'>>;

const FIRST_FRAME_MS = 900;
/** In a log each wait is as long as the run so far, up to a pause that no CI takes for a hang. */
const [FIRST_LINE_MS, LONGEST_PAUSE_MS] = [15_000, 300_000];

/** Shows a run's progress: on a terminal as a table that is redrawn and leaves no trace, elsewhere as a few lines. */
export class LiveView {
  private readonly redraws: boolean;
  private dueMs: number;
  private shown: string[] = [];
  private closed = false;

  constructor(
    private readonly stream: Stream,
    env: NodeJS.ProcessEnv = process.env,
  ) {
    this.redraws = stream.isTTY === true && env.TERM !== 'dumb' && !inCi(env);
    this.dueMs = this.redraws ? FIRST_FRAME_MS : FIRST_LINE_MS;
  }

  async show(progress: Progress): Promise<void> {
    const { elapsedMs } = progress;
    if (elapsedMs < this.dueMs) return;
    if (!this.redraws) this.dueMs = elapsedMs + Math.min(elapsedMs, LONGEST_PAUSE_MS);
    const { progressFrame, progressLine } = await import('../report/progress.js');
    if (this.closed) return;
    const { stream } = this;
    if (!this.redraws) stream.write(`${progressLine(progress)}.\n`);
    else
      this.draw(
        progressFrame(progress, { columns: stream.columns || 80, rows: stream.rows || 24, color: wantsColor(stream) }),
      );
  }

  close(): void {
    this.closed = true;
    this.draw([]);
  }

  private draw(lines: string[]): void {
    if (lines.join('\n') === this.shown.join('\n')) return;
    // A terminal that was made narrower has wrapped the last frame.
    const rowsOf = (line: string): number =>
      Math.ceil(stripVTControlCharacters(line).length / (this.stream.columns || 80));
    const up = this.shown.reduce((sum, line) => sum + Math.max(1, rowsOf(line)), 0);
    this.stream.write(`${up > 0 ? `\r\u001b[${up}A\u001b[J` : ''}${lines.map((line) => `${line}\n`).join('')}`);
    this.shown = lines;
  }
}
