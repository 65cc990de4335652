import XmlBuilder from 'fast-xml-builder';
import type { RequestResult, Summary } from '../harness/summary.js';
import { forEachRequest, standingOf } from './standing.js';
import { counted, plain, plainLines } from './text.js';

/** A stage with more results than this of one outcome, for which no tool ran, has a single case for them all. */
const MOST_IDLE_CASES = 1000;

type Problem = 'failure' | 'error' | 'skipped';
type Element = Record<string, unknown>;
type Case = { name: string; result: Pick<RequestResult, 'outcome' | 'reason' | 'attempt'>; problem?: Problem };

const PROBLEMS = {
  clean: undefined,
  violation: 'failure',
  failed: 'error',
  'over-budget': 'error',
  blocked: 'skipped',
  gated: 'skipped',
} as const;

function casesOf(summary: Summary, stage: string): Case[] {
  const cases: Case[] = [];
  const idle = new Map<string, Case[]>();
  const add = (name: string, result: RequestResult): void => {
    const one = { name, result, problem: PROBLEMS[standingOf(result)] };
    const isIdle = result.outcome === 'over-budget' || (!result.attempt && (one.problem ?? 'skipped') === 'skipped');
    if (!isIdle) cases.push(one);
    else if (idle.has(result.outcome)) idle.get(result.outcome)!.push(one);
    else idle.set(result.outcome, [one]);
  };
  for (const { name, stages } of summary.candidates)
    forEachRequest(stages[stage], (result, suffix) => add(name + suffix, result));
  return cases.concat(
    ...[...idle].map(([outcome, alike]) =>
      alike.length > MOST_IDLE_CASES
        ? [{ ...alike[0]!, name: `${counted(alike.length, 'result')}: ${outcome}` }]
        : alike,
    ),
  );
}

function testcase(classname: string, { name, result, problem }: Case): Element {
  const element: Element = { $classname: classname, $name: plain(name) };
  if (!problem) return element;
  const lines = plainLines(result.reason ?? result.outcome);
  const detail = [...lines, ...(result.attempt ? [`nx-eda log ${plain(result.attempt)}`] : [])].join('\n');
  element[problem] = { $message: lines[0], ...(problem !== 'skipped' && { $type: result.outcome, '#text': detail }) };
  return element;
}

function totals(cases: Case[]): Element {
  const count = (kind: Problem): number => cases.filter(({ problem }) => problem === kind).length;
  return { $tests: cases.length, $failures: count('failure'), $errors: count('error'), $skipped: count('skipped') };
}

/** A suite for each stage and a case for each request: a violation is a failure, a broken execution an error. */
export function junitXml(summary: Summary): string {
  const suites = Object.keys(summary.stages).map((stage) => ({ stage, cases: casesOf(summary, stage) }));
  const isRed = suites.some(({ cases }) => cases.some(({ problem }) => problem === 'failure' || problem === 'error'));
  // A run can fail with no case failing, as when every candidate is gated.
  if (!summary.passed && !isRed) {
    const result = { outcome: 'violation', reason: summary.reason } as const;
    suites.push({ stage: 'screen', cases: [{ name: 'the run passes', result, problem: 'failure' }] });
  }
  const testsuite = suites.map(({ stage, cases }) => {
    const name = plain(`${summary.study}.${stage}`);
    return { $name: name, ...totals(cases), testcase: cases.map((one) => testcase(name, one)) };
  });
  const builder = new XmlBuilder({
    ignoreAttributes: false,
    attributeNamePrefix: '$',
    format: true,
    suppressEmptyNode: true,
    suppressBooleanAttributes: false,
  });
  return builder.build({
    '?xml': { $version: '1.0', $encoding: 'UTF-8' },
    testsuites: { $name: plain(summary.study), ...totals(suites.flatMap(({ cases }) => cases)), testsuite },
  });
}
