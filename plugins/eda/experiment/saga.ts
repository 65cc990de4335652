import type { Dossier } from './dossier.js';
import { CANDIDATE_STATES } from './types.js';

/** How each step is undone, from its intent alone. An undo may run twice, and for a step that never began. */
type Undos = Record<string, (candidate: string, intent: string) => Promise<void> | void>;

/** Steps that are written down before they begin, so that any process can undo those of one that died. */
export class Saga {
  constructor(
    private readonly dossier: Dossier,
    private readonly undos: Undos,
  ) {}

  intend(candidate: string, step: string, intent: object = {}): void {
    this.dossier.rows.intend(candidate, step, this.dossier.store.owner, JSON.stringify(intent));
  }

  /** The last change, after which nothing is undone. */
  finish(candidate: string, change: () => void): void {
    this.dossier.transaction(() => {
      change();
      this.dossier.rows.dropIntents(candidate);
    });
  }

  /** Undoes the steps in reverse order. Where one cannot be undone, the candidate is quarantined. */
  async compensate(candidate: string): Promise<void> {
    const { rows } = this.dossier;
    for (const { seq, step, body } of rows.intents(candidate)) {
      try {
        await this.undos[step]?.(candidate, body);
      } catch (error) {
        const reason = `its step "${step}" could not be undone: ${(error as Error).message}`;
        const change = { state: 'rejected', quarantined: true, reason } as const;
        return this.finish(candidate, () => rows.move(candidate, CANDIDATE_STATES, change, 'quarantined'));
      }
      this.dossier.transaction(() => {
        rows.dropIntents(candidate, seq);
        rows.move(candidate, CANDIDATE_STATES, {}, `compensated ${step}`);
      });
    }
  }

  /** Compensates this saga's steps of processes that died. */
  async recover(isAlive = (owner: string): boolean => this.dossier.isAlive(owner)): Promise<void> {
    const { rows, store } = this.dossier;
    for (const intent of rows.intents()) {
      if (!(intent.step in this.undos) || isAlive(intent.owner)) continue;
      if (rows.takeOver(intent, store.owner)) await this.compensate(intent.candidate);
    }
  }
}
