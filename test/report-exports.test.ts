import { spawnSync } from 'node:child_process';
import { stripVTControlCharacters } from 'node:util';
import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import stringWidth from 'fast-string-width';
import MarkdownIt from 'markdown-it';
import { SaxesParser } from 'saxes';
import { describe, expect, test } from 'vitest';
import { resultsCsv } from '../plugins/eda/report/csv.js';
import { junitXml } from '../plugins/eda/report/junit.js';
import { markdownSummary } from '../plugins/eda/report/markdown.js';
import { formatRun } from '../plugins/eda/report/terminal.js';
import { formatNumber, plain } from '../plugins/eda/report/text.js';
import { awkwardRun, awkwardText, madeUpRun } from './support/report.js';

const terminal = { results: 'results/made-up', columns: 80, color: false };
const large = madeUpRun(20_000, 40);

function forAwkwardText(check: (run: ReturnType<typeof awkwardRun>, text: string) => void) {
  fc.assert(
    fc.property(awkwardText, (text) => void check(awkwardRun(text), text)),
    { seed: 1, numRuns: 150 },
  );
}

/** Throws unless the text is well-formed XML. */
function elements(xml: string) {
  const found: Array<Record<string, string>> = [];
  const parser = new SaxesParser();
  parser.on('opentag', ({ name, attributes }) => found.push({ tag: name, ...attributes }));
  parser.write(xml).close();
  return found;
}

test('a number is rounded for reading, but never to 0 and never if it is whole', () => {
  const values = [0, 78_509, 1234.56, 0.012_345_6, -1.5e-9, 999.99, '9007199254740993', -123_456];
  expect(values.map(formatNumber).join(' ')).toBe('0 78,509 1,235 0.01235 -1.5e-9 1000 9,007,199,254,740,993 -123,456');
});

describe('results.csv', () => {
  test('has units, outcomes, exact values and a column for each corner', () => {
    const { summary } = madeUpRun(8);
    summary.candidates[0]!.stages.synth!.metrics = {
      area: { value: 'unreported' },
      cells: { value: '-9007199254740993' },
    };
    const rows = parse(resultsCsv(summary), { columns: true });
    expect(rows).toHaveLength(8);
    expect(rows[0]).toMatchObject({ 'synth.area (um2)': 'unreported', 'synth.cells': '-9007199254740993' });
    expect(rows[2]).toMatchObject({ 'buffer (KiB)': '64', 'on front': 'true', 'min(sta.fmax) (MHz)': '173' });
    expect(rows[3]).toMatchObject({
      'synth.outcome': 'tool-failure',
      'synth.area (um2)': '',
      'overall standing': 'failed',
    });
    expect(rows[5]).toMatchObject({
      'estimate.area (mm2)': '0.0015',
      'synth.area (um2)': '1945.5',
      'sta[corner=typ].slack (ns)': '0.5',
      'sta[corner=slow].slack (ns)': '-0.25',
      'sta[corner=slow].outcome': 'violation',
      'overall reason': 'setup slack is -0.25 ns',
      'on front': 'false',
    });
    expect(rows[7]).toMatchObject({ 'synth.outcome': 'gated', 'sta[corner=slow].slack (ns)': '' });
  });

  test('pairs members by their values, not by their place', () => {
    const { summary } = madeUpRun(2, 2);
    const expected = resultsCsv(summary);
    summary.candidates[1]!.stages.sta!.members!.reverse();
    expect(resultsCsv(summary)).toBe(expected);
  });

  test('keeps text as text, also where a spreadsheet splits at semicolons', () => {
    forAwkwardText(({ summary }, text) => {
      const csv = resultsCsv(summary);
      const rows = parse(csv);
      expect(rows).toHaveLength(9);
      expect(rows[4]![0]!.replaceAll("'", '')).toBe(plain(text).replaceAll("'", ''));
      const cells = rows.flat().flatMap((cell) => cell.split(';'));
      expect(cells.filter((cell) => /^[\s"]*[=+\-@]/.test(cell) && !/^-[\d.]+$/.test(cell))).toEqual([]);
      expect(csv).not.toMatch(/[^\P{Cc}\n]/u);
    });
  });
});

describe('junit.xml', () => {
  test('has a violation as a failure, a broken execution as an error, and what did not run as skipped', () => {
    const found = elements(junitXml(madeUpRun(8).summary));
    const caseOf = (tag: string) => found[found.findIndex((element) => element.tag === tag) - 1];
    expect(found[0]).toMatchObject({ tests: '29', failures: '1', errors: '1', skipped: '5' });
    expect(found.filter(({ tag }) => tag === 'testcase')).toHaveLength(29);
    expect(caseOf('failure')).toMatchObject({
      classname: 'made-up.sta',
      name: 'rows=2,buffer=128,style=fast [corner=slow]',
    });
    expect(caseOf('error')).toMatchObject({ classname: 'made-up.synth', name: 'rows=1,buffer=128,style=lean' });
    expect(found).toContainEqual({ tag: 'error', type: 'tool-failure', message: 'exit code 1 after 3 steps' });
  });

  test('counts a counterexample as a failure', () => {
    const { summary } = madeUpRun(1);
    summary.candidates[0]!.stages.synth = { outcome: 'formal', attempt: 'a0', metrics: { violations: { value: 1 } } };
    expect(elements(junitXml(summary))).toContainEqual(expect.objectContaining({ tag: 'failure', type: 'formal' }));
  });

  test('counts a repeat that failed as an error', () => {
    const { summary } = madeUpRun(1);
    summary.candidates[0]!.stages.synth!.repeats = [
      { outcome: 'complete' },
      { outcome: 'timed-out', reason: 'too slow' },
    ];
    const found = elements(junitXml(summary));
    expect(found[found.findIndex(({ tag }) => tag === 'error') - 1]!.name).toBe('rows=1,buffer=64,style=fast repeat 2');
    expect(markdownSummary(summary)).toContain('`synth: timed-out` in 1 candidate');
  });

  test('is red when the run failed although no request did', () => {
    const summary = { ...madeUpRun(4, 0).summary, reason: 'every candidate is gated' };
    const failures = elements(junitXml(summary)).filter(({ tag }) => tag === 'failure');
    expect(failures).toMatchObject([{ message: 'every candidate is gated' }]);
    expect(elements(junitXml({ ...summary, passed: true }))[0]).toMatchObject({ failures: '0', errors: '0' });
  });

  test('folds a crowd of gated candidates into one case, and keeps every failure', () => {
    const found = elements(junitXml(large.summary));
    expect(found[0]).toMatchObject({ tests: '120', errors: '3', failures: '3' });
    expect(found).toContainEqual({ tag: 'testcase', classname: 'made-up.synth', name: '19,960 results: gated' });
  });

  test('keeps text as text', () => {
    const tags = elements(junitXml(awkwardRun('x').summary)).map(({ tag }) => tag);
    forAwkwardText(({ summary }, text) => {
      const found = elements(junitXml(summary));
      expect(found.map(({ tag }) => tag)).toEqual(tags);
      expect(found[tags.indexOf('error') - 1]!.name).toBe(plain(text));
    });
  });
});

describe('summary.md', () => {
  const markdown = new MarkdownIt({ html: true, linkify: true });

  test('shows the verdict, the trade-offs, the funnel and each cause', () => {
    const text = markdownSummary(madeUpRun(8).summary);
    expect(text).toContain('## Study `made-up` failed');
    expect(text).toContain('| `rows=1,buffer=64,style=lean` (baseline) | **best trade-off** | 1,289 | 173 |');
    expect(text).toContain('| `sta` | 4 | 1 | 0 | 1 | 2 |');
    expect(text).toContain('`exit code 1 after 3 steps`. Next: `nx-eda log a10`');
  });

  test('fits a comment, however large the study', () => {
    expect(markdownSummary(large.summary).length).toBeLessThan(4000);
  });

  test('keeps text as text: outside its code spans, the rendering is always the same', () => {
    const frame = (text: string) => markdown.render(text).replace(/<code>[^<]*<\/code>/g, '<code/>');
    const expected = frame(markdownSummary(awkwardRun('x').summary));
    forAwkwardText(({ summary }) => expect(frame(markdownSummary(summary))).toBe(expected));
  });
});

describe('the text at the end of a run', () => {
  test('has the candidates with units, failures by cause, what reuse saved, the budget and the folder', () => {
    expect(formatRun(madeUpRun(8).source, terminal)).toMatchInlineSnapshot(`
      "   candidate                     synth.area  min(sta.fmax)  standing
                                              um2            MHz
      *  rows=1,buffer=64,style=fast        1,001            100  clean
         rows=1,buffer=128,style=fast       1,370            173  clean
      *b rows=1,buffer=64,style=lean        1,289            173  clean
         rows=1,buffer=128,style=lean           -              -  failed at synth
         rows=2,buffer=64,style=fast        1,577            169  clean
         rows=2,buffer=128,style=fast       1,946            166  violation at sta
         rows=2,buffer=64,style=lean            -              -  gated at synth
         rows=2,buffer=128,style=lean           -              -  gated at synth
      * best trade-off (Pareto front); b baseline; 6 more metrics in results.csv

      estimate  8 clean
      synth     5 clean, 1 failed, 2 gated
      sta       4 clean, 1 violation, 1 blocked, 2 gated

      synth: tool-failure in rows=1,buffer=128,style=lean
        exit code 1 after 3 steps
        | ERROR: no module mac
        Next: nx-eda log a10

      sta: violation in rows=2,buffer=128,style=fast
        setup slack is -0.25 ns
        Next: nx-eda log a16

      17 executed, 2 reused, 4 gated, 1 failed. Reuse saved 41 s of tool time.
      Budget: attempts 17 of 32; sta tool time 1.5 min of 2 h.
      Results are in results/made-up (open report.html).
      made-up failed: synth failed
      "
    `);
  });

  test('stays short for a large study, and groups failures that differ only in their numbers', () => {
    const text = formatRun(large.source, terminal);
    expect(text.split('\n').length).toBeLessThan(40);
    expect(text).toMatch(/best trade-offs among 20,000 candidates/);
    expect(text).toContain('synth: tool-failure in rows=1,buffer=128,style=lean and 2 others');
  });

  test('names candidates by their parameters where names are too long', () => {
    const { source, summary } = madeUpRun(3, 3);
    for (const candidate of summary.candidates) candidate.name += ',long'.repeat(20);
    expect(formatRun(source, terminal)).toMatch(/^ +buffer +style +synth\.area.*\n +KiB.*\n\* +64 +fast +1,001/);
  });

  test.for([
    ['setup-failure', 'cells changed since views.lock was written', 'nx run made-up:bind'],
    ['setup-failure', 'the program sta is not found on PATH: install it', 'nx-eda doctor'],
    ['setup-failure', 'no file mac.v', 'nx-eda explain a10'],
    ['infrastructure-failure', 'no licence seat', 'nx-eda doctor'],
    ['cancelled', 'the run was interrupted', 'repeat the same command'],
    ['timed-out', 'ran for 10 min', 'nx-eda log a10'],
    ['over-budget', 'no attempts left', 'nx-eda plan made-up'],
  ] as const)('after a %s (%s) suggests %s', ([outcome, reason, command]) => {
    const { source, summary } = madeUpRun(4, 4);
    Object.assign(summary.candidates[3]!.stages.synth!, { outcome, reason });
    expect(formatRun(source, terminal)).toContain(`  Next: ${command}\n`);
  });

  test('suggests a command in which a name stays one word', () => {
    const { source, summary } = madeUpRun(4, 4);
    summary.candidates[3]!.name = `it's $(echo a); "b" *`;
    Object.assign(summary.candidates[3]!.stages.synth!, { outcome: 'tool-failure', attempt: undefined });
    const words = /Next: nx-eda (.*)/.exec(formatRun(source, terminal))![1];
    const { stdout } = spawnSync('sh', ['-c', `printf '%s\\n' ${words}`], { encoding: 'utf8' });
    expect(stdout).toBe(`screen\nmade-up\n--candidate=it's $(echo a); "b" *\n`);
  });

  test('differs in colour only by its colours', () => {
    const { source } = madeUpRun(8);
    const coloured = formatRun(source, { ...terminal, color: true });
    expect(coloured).toContain('\u001b[31m');
    expect(stripVTControlCharacters(coloured)).toBe(formatRun(source, terminal));
  });

  test('has no control character, and fits the window but for what is to be copied', () => {
    forAwkwardText(({ source }) => {
      for (const columns of [45, 80]) {
        const text = formatRun(source, { ...terminal, columns });
        expect(text).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
        const lines = text.split('\n').filter((line) => !/^( {2}Next: |Results are in)/.test(line));
        expect(lines.filter((line) => stringWidth(line) > columns)).toEqual([]);
      }
    });
  });
});
