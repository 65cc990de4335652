import { expect } from 'vitest';

/** The OSU 0.18 um library, where Debian's qflow-tech-osu018 installs it. */
export const osu = '/usr/share/qflow/tech/osu018/osu018_stdcells';

/** Each stage ended in this outcome, for this reason, and gave no number. */
export function expectRefusals(run, cases: Record<string, [outcome: string, reason: RegExp]>) {
  for (const [name, [outcome, reason]] of Object.entries(cases)) {
    expect.soft(run.stage(name), name).toMatchObject({ outcome, reason: expect.stringMatching(reason) });
    const values = Object.values(run.stage(name).metrics ?? {}).map(({ value }) => value);
    expect
      .soft(
        values.filter((value) => value !== 'unreported'),
        name,
      )
      .toEqual([]);
  }
}

export const valueOf = (run, stage: string, metric: string, index = 0) =>
  run.stage(stage, index).metrics[metric]?.value;
