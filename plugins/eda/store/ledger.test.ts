import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Database } from './database.js';
import { Ledger, WHOLE_STUDY } from './ledger.js';

const amount = fc.nat(40);
const step = fc.record({
  attempt: fc.nat(5),
  action: fc.oneof(fc.record({ reserve: amount }), fc.record({ settle: fc.option(amount, { nil: undefined }) })),
  /** How often the entry arrives, as after a crash that hides whether it was made. */
  times: fc.integer({ min: 1, max: 3 }),
});

test('in any order of entries, repeated or not, the ledger agrees with a plain model and keeps its quotas', () => {
  const ledger = new Ledger(new Database(':memory:'));
  let runs = 0;
  const property = fc.property(
    fc.tuple(fc.nat(120), fc.nat(80)),
    fc.array(step, { maxLength: 30 }),
    ([whole, own], steps) => {
      const name = `ledger-${runs++}`;
      const attempts = Array.from({ length: 6 }, (_, index) => ({
        stage: index % 2 ? 'a' : 'b',
        held: 0,
        spent: 0,
        settled: false,
      }));
      const balance = (stage: string) =>
        attempts
          .filter((attempt) => stage === WHOLE_STUDY || attempt.stage === stage)
          .reduce((sum, { held, spent }) => ({ held: sum.held + held, spent: sum.spent + spent }), {
            held: 0,
            spent: 0,
          });
      const taken = (stage: string) => balance(stage).held + balance(stage).spent;

      for (const [nonce, { attempt, action, times }] of steps.entries()) {
        const model = attempts[attempt]!;
        if (model.settled) continue;
        const account = {
          ledger: name,
          stage: model.stage,
          study: { wall: whole },
          own: model.stage === 'a' ? { wall: own } : {},
        };
        const free = Math.min(whole - taken(WHOLE_STUDY), model.stage === 'a' ? own - taken('a') : Infinity);
        if ('reserve' in action) model.held += Math.min(action.reserve, free);
        else
          Object.assign(model, {
            spent: Math.min(action.settle ?? model.held, model.held + free),
            held: 0,
            settled: true,
          });

        for (let time = 0; time < times; time++) {
          const id = `${name}-${attempt}`;
          if ('reserve' in action) ledger.reserve(account, id, 'wall', action.reserve, String(nonce));
          else ledger.settle(account, id, 'wall', action.settle);
        }
        for (const stage of [WHOLE_STUDY, 'a', 'b'])
          expect(ledger.balance(name, stage, 'wall')).toEqual(balance(stage));
        expect(taken(WHOLE_STUDY)).toBeLessThanOrEqual(whole);
        expect(taken('a')).toBeLessThanOrEqual(own);
      }
      expect(ledger.balance(name, WHOLE_STUDY, 'cpu')).toEqual({ held: 0, spent: 0 });
    },
  );
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test('a repeated entry takes nothing that has come free since', () => {
  const ledger = new Ledger(new Database(':memory:'));
  const account = { ledger: 'l', stage: 'a', study: { wall: 10 }, own: {} };
  ledger.reserve(account, 'other', 'wall', 6, 'first');
  ledger.reserve(account, 'one', 'wall', 4, 'first');
  ledger.settle(account, 'one', 'wall', 7);
  ledger.settle(account, 'other', 'wall', 0);
  ledger.settle(account, 'one', 'wall', 7);
  expect(ledger.balance('l', WHOLE_STUDY, 'wall')).toEqual({ held: 0, spent: 4 });
});
