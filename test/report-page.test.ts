import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium, type Browser, type Page } from 'playwright-core';
import { afterAll, expect, onTestFinished, test, type TestContext } from 'vitest';
import { reportHtml } from '../plugins/eda/report/html.js';
import { plain } from '../plugins/eda/report/text.js';
import { AWKWARD, awkwardRun, madeUpRun, mixedStudy } from './support/report.js';
import { requires, temporaryFolder } from './support/system.js';

let browser: Browser | undefined;
afterAll(() => browser?.close());

const patiently = { timeout: 120_000 };

/** The test fails if the page throws, logs an error or asks for any other file. */
async function open(context: TestContext, html: string, colorScheme: 'light' | 'dark' = 'light') {
  requires(context, 'chromium');
  const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
  browser ??= await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  const page = await browser.newPage({ viewport: { width: 1300, height: 800 }, colorScheme, offline: true });
  page.setDefaultTimeout(patiently.timeout);
  const url = pathToFileURL(join(temporaryFolder({ 'report.html': html }), 'report.html')).href;
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(String(error)));
  page.on('console', (message) => message.type() === 'error' && faults.push(message.text()));
  page.on('request', (request) => request.url() !== url && faults.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  await page.waitForSelector('table.candidates');
  return page;
}

const column = (page: Page, place: number) => page.locator(`.candidates td:nth-child(${place})`).allTextContents();
const standings = (page: Page) => column(page, 2);

function expectText(page: Page, selector: string) {
  return expect.poll(() => page.locator(selector).innerText(), patiently);
}

/** Scrolls to a chart, waits until it is drawn, and returns its place. */
async function chart(page: Page, label: string) {
  const selector = `[role=img][aria-label*="${label}"]`;
  await page.locator(selector).evaluate((element) => element.scrollIntoView({ block: 'center' }));
  await page.waitForSelector(`${selector}[aria-busy=false]`);
  return (await page.locator(selector).boundingBox())!;
}

test('one click leads from a number to its record, conditions, warnings and log, and on through its lineage', async (context) => {
  const page = await open(context, reportHtml(madeUpRun(8).source));
  const headers = await page.locator('.candidates th button').allTextContents();
  expect(headers).toEqual(expect.arrayContaining(['bufferKiB', 'sta[corner=typ].fmaxMHz', 'sta[corner=slow].fmaxMHz']));
  expect(headers).not.toContain('bits');

  await page.locator('.candidates tbody tr').nth(1).getByRole('button', { name: '213' }).click();
  await expectText(page, 'dialog[open]').toMatch(
    /sta\[corner=typ\]: complete\s+fmax\s+213 MHz.*Conditions\s+corner\s+typ/s,
  );
  await expectText(page, 'dialog[open]').toMatch(/Unrecognised warnings\s+wire w_a5 has no driver\s+Log\s+log of a5/);
  await page.getByRole('button', { name: 'synth a4: complete' }).click();
  await page.getByRole('button', { name: 'synth a3: infrastructure-failure' }).click();
  await expectText(page, 'dialog[open]').toMatch(/no licence seat.*log of a3/s);
  await page.getByRole('button', { name: 'estimate', exact: true }).click();
  await expectText(page, 'dialog[open]').toMatch(/area\s+0.0011 mm2.*formula, with no attempt/s);
});

test('sorts, filters and opens records by keyboard, and never ranks the failed and the gated', async (context) => {
  const page = await open(context, reportHtml(madeUpRun(8).source));
  await page.getByRole('button', { name: 'estimate.area' }).press('Enter');
  await page.keyboard.press('Enter');
  await expect
    .poll(() => column(page, 8), patiently)
    .toEqual(['0.0015', '0.0014', '0.0012', '0.0011', '0.001', '0.0013', '0.0016', '0.0017']);
  expect((await standings(page)).slice(5)).toEqual(['failed at synth', 'gated at synth', 'gated at synth']);

  await page.keyboard.press('Tab');
  await page.keyboard.type('<0.0013');
  await expect.poll(() => standings(page), patiently).toEqual(['front, baseline', 'clean', 'front']);

  await page.locator('.candidates input').last().press('Tab');
  for (const key of ['ArrowDown', ...Array(5).fill('ArrowRight'), 'Enter']) await page.keyboard.press(key);
  await expectText(page, 'dialog[open]').toMatch(/synth: complete\s+area\s+1369.5 um2/);
  await page.keyboard.press('Escape');
  await expectText(page, ':focus').toBe('1,370');
});

test('draws the funnel, the front of any two metrics, brushes, the timeline and the budget, light and dark', async (context) => {
  const page = await open(context, reportHtml(madeUpRun(16).source), 'dark');
  await chart(page, 'synth: 11 clean, 1 failed, 4 gated');
  await chart(page, 'min(sta.fmax) (MHz) against synth.area (um2): 11 points, 4 on their front');
  await page.getByLabel('X axis').selectOption({ label: 'estimate.area' });
  await page.getByLabel('Y axis').selectOption({ label: 'rows' });
  await page.getByLabel('Better on Y').selectOption('higher');
  // The gated candidates have the most rows. They are drawn, and are not on the front.
  await chart(page, 'rows against estimate.area (mm2): 16 points, 3 on their front');
  await expectText(page, '.budget >> nth=0').toMatch(/attempts\s+35 of 64/);

  const axes = await chart(page, 'Parallel coordinates of rows');
  await page.mouse.move(axes.x + 70, axes.y + 160);
  await page.mouse.down();
  await page.mouse.move(axes.x + 70, axes.y + 30, { steps: 3 });
  await page.mouse.up();
  await expect.poll(() => column(page, 3), patiently).toEqual([...'33334444']);
  await page.getByRole('button', { name: 'Show all' }).click();
  await expectText(page, 'output').toBe('16 candidates');

  await page.getByRole('heading', { name: 'Timeline' }).scrollIntoViewIfNeeded();
  await chart(page, 'Timeline of 35 attempts; retries: 1');
  await page.getByRole('slider').press('End');
  await page.getByText('Attempts 6–35').waitFor();

  const background = () => page.evaluate('getComputedStyle(document.body).backgroundColor');
  expect(await background()).toBe('rgb(15, 18, 22)');
  await page.getByRole('button', { name: 'Light theme' }).click();
  await expect.poll(background, patiently).toBe('rgb(244, 245, 247)');
});

test('keeps names, values and logs as text, also in tooltips', async (context) => {
  const text = AWKWARD.join('');
  const html = reportHtml(awkwardRun(text).source);
  expect(html).not.toContain('onerror=document');
  const page = await open(context, html);
  expect((await column(page, 1))[3]).toBe(plain(text));

  const funnel = await chart(page, 'Candidates by stage');
  await page.mouse.move(funnel.x + funnel.width / 2, funnel.y + 14);
  await page.getByText('estimate: 8 clean').waitFor();
  await page.getByRole('heading', { name: 'Timeline' }).scrollIntoViewIfNeeded();
  const timeline = await chart(page, 'Timeline of');
  await expect
    .poll(async () => {
      for (let x = 0; x < timeline.width && !(await page.getByText('queued 500 ms').count()); x += 40) {
        await page.mouse.move(timeline.x + x, timeline.y + 13);
      }
      return page.getByText('queued 500 ms').allTextContents();
    }, patiently)
    .toEqual([expect.stringContaining('<img src=x')]);
  await page.mouse.down();
  await page.mouse.up();
  await expectText(page, 'dialog[open] pre >> nth=1').toContain('</script><img src=x onerror=document.title=1>');
  expect(await page.locator('img').count()).toBe(0);
});

test('says what it leaves out of a large study, and keeps the front and the failures', async (context) => {
  const page = await open(context, reportHtml(madeUpRun(12_000, 300).source, { records: 400 }));
  await expectText(page, 'header').toMatch(/holds 10,000 of 12,000 candidates.*holds 400 of 882 records/s);
  await expectText(page, 'output').toBe('1–50 of 10,000 candidates');
  await page.getByRole('button', { name: 'Next' }).click();
  await expectText(page, 'output').toBe('51–100 of 10,000 candidates');
  await page.getByLabel('Filter Standing').fill('failed');
  await expectText(page, 'output').toBe('18 candidates');
  await page.locator('.candidates td:first-child button').last().click();
  await expectText(page, 'dialog[open]').toMatch(/exit code 1 after 292 steps.*ERROR: no module mac/s);
  await page.keyboard.press('Escape');
  await page.getByLabel('Filter Standing').fill('clean');
  await page.getByLabel('Filter rows').fill('74');
  await expectText(page, 'output').toMatch(/^[1-4] cand/);
  await page.locator('.candidates td:first-child button').last().click();
  await expectText(page, 'dialog[open]').toMatch(/not in the page\. See nx-eda explain a\d+/);
});

test('opens for one candidate with no objective, metric or attempt', async (context) => {
  const { source, summary } = madeUpRun(1, 0);
  Object.assign(summary, {
    objectives: { minimize: [], maximize: [] },
    budget: [],
    stages: { synth: summary.stages.synth },
  });
  const page = await open(context, reportHtml(source));
  await expectText(page, 'main').toMatch(/no numbers to plot.*sets no budget.*gated at synth/s);
});

test('shows the records and logs of a real run, also when the run reused them', async (context) => {
  requires(context, 'bwrap');
  const workspace = mixedStudy();
  await workspace.screen();
  const { stage } = await workspace.screen();
  const page = await open(context, workspace.read('results/s/report.html'));
  expect(await standings(page)).toEqual([
    'front, baseline',
    'failed at sim',
    'failed at sim',
    'failed at sim',
    'violation at sim',
    'gated at sim',
  ]);
  await page.getByRole('button', { name: '603', exact: true }).click();
  await expectText(page, 'dialog[open]').toMatch(/sim\[load=crc\]: complete.*source\s+reused.*Log\s+cycles 603/s);
  await expectText(page, 'dialog[open]').toContain(stage('sim').members[0].attempt);
});
