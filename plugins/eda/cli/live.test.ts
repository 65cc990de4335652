import { stripVTControlCharacters } from 'node:util';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { progressFrame } from '../report/progress.js';
import { LiveView } from './live.js';

const counts = { total: 40, done: 3, reused: 2, running: 2, seat: 1, gated: 4, blocked: 0, failed: 1 };
const at = (elapsedMs: number) => ({
  study: 's',
  elapsedMs,
  stages: [{ stage: 'synth', ...counts }],
  budget: [{ resource: 'attempts' as const, quota: 100, spent: 6 }],
  leftMs: 90_000,
  atLeast: false,
});

function watched(terminal: object, env = {}) {
  const written: string[] = [];
  const view = new LiveView({ ...terminal, write: (text: string) => written.push(text) > 0 }, env);
  return { view, written };
}

test('a run that ends at once shows nothing', async () => {
  const { view, written } = watched({ isTTY: true });
  await view.show(at(500));
  view.close();
  expect(written).toEqual([]);
});

test('a terminal of 45 columns gets the whole funnel, which is erased at the end', async () => {
  const { view, written } = watched({ isTTY: true, columns: 45, rows: 24 });
  await view.show(at(2_000));
  view.close();
  expect(stripVTControlCharacters(written[0]).split('\n')).toEqual([
    's: 2 s, about 1.5 min to go',
    'stage done reused run seat gated failed of',
    'synth    3      2   2    1     4      1 40',
    'Budget left: attempts 94',
    '',
  ]);
  expect(written[1]).toBe('\r\u001b[4A\u001b[J');
});

test('an hour in CI is a few plain lines, also where CI gives a terminal', async () => {
  const { view, written } = watched({ isTTY: true }, { CI: 'true' });
  for (let ms = 0; ms <= 3_600_000; ms += 250) await view.show(at(ms));
  view.close();
  expect(written).toHaveLength(16);
  expect(written[0]).toBe(
    's: 15 s, about 1.5 min to go. 10 of 40 ended (3 done, 2 reused, 2 running, 1 waiting for a seat, 4 gated, 1 failed). Budget left: attempts 94.\n',
  );
});

test('a frame fits any screen, and has no escapes without colour', () => {
  const count = fc.nat(1_000_000);
  const stage = fc.record({
    ...Object.fromEntries(Object.keys(counts).map((name) => [name, count])),
    stage: fc.stringMatching(/^[a-z]{1,40}$/),
    total: fc.constant(5_000_000),
  });
  const size = { columns: fc.integer({ min: 20, max: 200 }), rows: fc.integer({ min: 2, max: 60 }) };
  const fits = fc.property(fc.array(stage, { minLength: 1, maxLength: 40 }), fc.record(size), (stages, screen) => {
    const frame = progressFrame({ ...at(2_000), stages }, { ...screen, color: false });
    expect(frame.length).toBeLessThan(screen.rows);
    for (const line of frame) expect(line.length).toBeLessThan(screen.columns);
    expect(frame.join('')).not.toContain('\u001b');
  });
  fc.assert(fits, { seed: 6 });
});
