import { isReturn } from '../store/record.js';
import type { Stage } from '../study/stage.js';
import type { Budget } from './budget.js';
import type { Dispatcher } from './dispatcher.js';
import { Past } from './past.js';
import type { Selection } from './selection.js';
import type { Session } from './session.js';
import type { BudgetLine, RequestResult } from './summary.js';

export interface Progress {
  study: string;
  elapsedMs: number;
  stages: StageProgress[];
  budget: BudgetLine[];
  /** From the cost of this run's attempts, or of past ones. Absent where there is neither. */
  leftMs?: number;
  /** Nothing says what some stage costs, so `leftMs` leaves it out. */
  atLeast: boolean;
}

/** `running` counts attempts and `seat` requests, which candidates may share. The rest count each candidate's members. */
export interface StageProgress extends Record<Ending | 'total' | 'running' | 'seat', number> {
  stage: string;
}

const ENDINGS = ['done', 'reused', 'gated', 'blocked', 'failed'] as const;
type Ending = (typeof ENDINGS)[number];

const EVERY_MS = 250;

export function endedIn(stage: StageProgress): number {
  return ENDINGS.reduce((sum, ending) => sum + stage[ending], 0);
}

/** Counts a run's results, and tells its progress at a steady pace. */
export class Watch {
  private readonly began = performance.now();
  private readonly stages = new Map<string, StageProgress>();
  private readonly past: Past;
  private readonly timer: NodeJS.Timeout;

  constructor(
    private readonly session: Session,
    private readonly selection: Selection,
    private readonly dispatcher: Dispatcher,
    private readonly budget: Budget | undefined,
    onProgress: (progress: Progress) => void,
  ) {
    for (const { name, members } of selection.stages.values()) {
      const total = members.length * selection.candidates.length;
      this.stages.set(name, {
        stage: name,
        total,
        done: 0,
        reused: 0,
        gated: 0,
        blocked: 0,
        failed: 0,
        running: 0,
        seat: 0,
      });
    }
    this.past = new Past(session.store, session.study.name);
    this.timer = setInterval(() => onProgress(this.now()), EVERY_MS).unref();
  }

  count({ name }: Stage, { outcome, source }: RequestResult): void {
    const counts = this.stages.get(name) as StageProgress;
    if (isReturn(outcome)) counts[source === 'local' || source === 'remote' ? 'reused' : 'done']++;
    else counts[outcome === 'gated' || outcome === 'blocked' ? outcome : 'failed']++;
  }

  close(): void {
    clearInterval(this.timer);
  }

  private now(): Progress {
    const { activity, admission } = this.dispatcher;
    const seats = admission.waitingForSeats();
    const stages = [...this.stages].map(([name, counts]) => ({
      ...counts,
      running: activity.of(name).running.size,
      seat: seats.get(name) ?? 0,
    }));
    return {
      study: this.session.study.name,
      elapsedMs: performance.now() - this.began,
      stages,
      budget: this.budget?.lines() ?? [],
      ...this.timeLeft(stages),
    };
  }

  /** What remains of a stage is taken to need attempts as often as what has ended, and to run as widely as now. */
  private timeLeft(stages: readonly StageProgress[]): Pick<Progress, 'leftMs' | 'atLeast'> {
    let [workMs, longestMs, width, atLeast] = [0, 0, 0, false];
    for (const counts of stages) {
      const { running, ended, endedMs } = this.dispatcher.activity.of(counts.stage);
      const remaining = counts.total - endedIn(counts);
      width += running.size;
      if (remaining === 0 || !this.selection.stages.get(counts.stage)?.run) continue;
      const eachMs = ended > 0 ? endedMs / ended : this.past.wallMsEach(counts.stage);
      atLeast ||= eachMs === undefined;
      if (eachMs === undefined) continue;
      const expected = (remaining * (ended + 1)) / (endedIn(counts) + 1);
      const unstarted = Math.max(counts.seat, expected - running.size);
      workMs += unstarted * eachMs;
      for (const { began } of running) {
        const restMs = Math.max(0, eachMs - (performance.now() - began));
        workMs += restMs;
        longestMs = Math.max(longestMs, restMs);
      }
    }
    const leftMs = Math.max(longestMs, workMs / (width || this.session.site.jobs));
    return { leftMs: leftMs > 0 ? leftMs : undefined, atLeast };
  }
}
