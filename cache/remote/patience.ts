const TICK_MS = 100;
/** A request that takes no longer than this is in time. */
const PROMPT_MS = 500;
/** While all transfers together move this many bytes a millisecond, none is late: 256 kB/s. */
const SLOWEST_RATE = 256;
/** A server may pause to write a large body to its disk, at this many bytes a millisecond. */
const DISK_RATE = 20_000;
/** What a prompt reply makes up for, so that rare delays in a long run do not add up. */
const PROMPT_REWARD_MS = 10;

export interface Transfer {
  ageMs: number;
  bytes: number;
}

/**
 * One allowance of lateness for a whole run. A time-out for each request would let a remote that answers just
 * within it cost that much thousands of times. Time is counted in ticks, so that this process's own pauses are free.
 */
export class Patience {
  private readonly transfers = new Set<Transfer>();
  private leftMs: number;
  private flowMs = 0;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly fullMs: number,
    private readonly onExhausted: () => void,
  ) {
    this.leftMs = fullMs;
  }

  begin(): Transfer {
    const transfer = { ageMs: 0, bytes: 0 };
    this.transfers.add(transfer);
    this.timer ??= setInterval(() => this.tick(), TICK_MS);
    return transfer;
  }

  moved(transfer: Transfer, bytes: number): void {
    transfer.bytes += bytes;
    const mostMs = Math.max(this.flowMs, 2 * PROMPT_MS + transfer.bytes / DISK_RATE);
    this.flowMs = Math.min(this.flowMs + bytes / SLOWEST_RATE, mostMs);
  }

  end(transfer: Transfer): void {
    this.transfers.delete(transfer);
    if (transfer.ageMs <= PROMPT_MS) this.earn(PROMPT_REWARD_MS);
    if (this.transfers.size > 0) return;
    clearInterval(this.timer);
    [this.timer, this.flowMs] = [undefined, 0];
  }

  earn(ms: number): void {
    this.leftMs = Math.min(this.fullMs, this.leftMs + ms);
  }

  private tick(): void {
    let isLate = false;
    for (const transfer of this.transfers) isLate = (transfer.ageMs += TICK_MS) > PROMPT_MS || isLate;
    if (this.flowMs >= TICK_MS) this.flowMs -= TICK_MS;
    else if (isLate && (this.leftMs -= TICK_MS) <= 0) this.onExhausted();
  }
}
