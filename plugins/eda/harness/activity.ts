export interface StageActivity {
  /** One for each attempt under way, by `performance.now`. */
  running: Set<{ began: number }>;
  ended: number;
  endedMs: number;
}

/** One run's attempts, by stage. */
export class Activity {
  private readonly stages = new Map<string, StageActivity>();

  of(stage: string): StageActivity {
    const activity = this.stages.get(stage) ?? { running: new Set(), ended: 0, endedMs: 0 };
    this.stages.set(stage, activity);
    return activity;
  }

  /** Returns the function to call when the attempt ends. */
  begin(stage: string): () => void {
    const [activity, attempt] = [this.of(stage), { began: performance.now() }];
    activity.running.add(attempt);
    return () => {
      activity.running.delete(attempt);
      activity.ended++;
      activity.endedMs += performance.now() - attempt.began;
    };
  }
}
