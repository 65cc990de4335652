import { canonicalJson } from '../../../cache/hash.js';
import { isReturn } from '../store/record.js';
import { namesInRequests } from '../study/link.js';
import type { Stage } from '../study/stage.js';
import { identity, type Point } from '../study/values.js';
import type { Answer } from './answer.js';

/** Pairs to compare for each parameter. A sweep that a tool ignores shows in the first few. */
const SAMPLE = 1_000;

interface Evidence {
  /** What was returned, by stage and the values of everything else that it reads. */
  seen: Map<string, { value: string; returned: string }>;
  unchangedIn: Set<string>;
}

/** Finds swept parameters that reach a tool and change nothing that it returns, as when a makefile overrides one. */
export class IdleParameters {
  private readonly suspects = new Map<string, Evidence>();
  private readonly names = new Map<Stage, string[]>();

  constructor(parameters: Iterable<string>) {
    for (const name of parameters) this.suspects.set(name, { seen: new Map(), unchangedIn: new Set() });
  }

  add(stage: Stage, point: Point, { outcome, outputs, metrics, formal }: Answer): void {
    if (this.suspects.size === 0 || !isReturn(outcome)) return;
    if (!this.names.has(stage)) this.names.set(stage, [...new Set([...namesInRequests(stage), ...stage.axes.keys()])]);
    const names = this.names.get(stage) ?? [];
    // A test or a proof that passes for every value is as it should be.
    const telling =
      !formal &&
      (Object.keys(outputs).length > 0 || Object.values(stage.metrics).some((spec) => !spec.better || spec.unit));
    for (const name of names) {
      const evidence = this.suspects.get(name);
      if (!evidence) continue;
      const others = Object.keys(point).filter(
        (other) => other !== name && (names.includes(other) || stage.requires.length > 0),
      );
      const group = `${stage.name}:${others.map((other) => identity(point[other])).join()}`;
      const [value, earlier] = [identity(point[name]), evidence.seen.get(group)];
      if (earlier ? earlier.value === value : evidence.seen.size >= SAMPLE) continue;
      const returned = canonicalJson([outputs, metrics, formal]);
      if (!earlier) evidence.seen.set(group, { value, returned });
      else if (earlier.returned !== returned) this.suspects.delete(name);
      else if (telling) evidence.unchangedIn.add(stage.name);
    }
  }

  warnings(): string[] {
    return [...this.suspects]
      .filter(([, { unchangedIn }]) => unchangedIn.size > 0)
      .map(
        ([name, { unchangedIn }]) =>
          `Sweeping ${name} changes no output and no metric of ${[...unchangedIn].sort().join(', ')}. Does the tool read it?`,
      );
  }
}
