import { beforeEach, describe, expect, test } from 'vitest';
import cacti from '../tools/wrappers/cacti.js';
import gem5 from '../tools/wrappers/gem5.js';
import ramulator from '../tools/wrappers/ramulator.js';
import scalesim from '../tools/wrappers/scalesim.js';
import { attempt, borrow, corpusText, failure, returned } from './support/replay.js';
import { corpus, requires } from './support/system.js';

beforeEach((context) => requires(context, corpus));

const arm = (name: string) => corpusText(`gem5/2020-arm-o3/${name}`);
const edge = (name: string) => corpusText(`gem5/2025-smartedge/${name}`);

function simulate(facts: object, { stats = arm('stats.txt'), config = arm('config.ini'), log = '', exit = 0 } = {}) {
  const files = { 'm5out/stats.txt': stats, 'm5out/config.ini': config };
  return attempt(() => gem5.parse(returned(files, log, exit), { parameters: {}, args: [], stats: {}, ...facts }));
}

describe('gem5', () => {
  test('reads the old names, and takes time from ticks rather than from six decimals', () => {
    expect(simulate({}, { log: arm('simerr') + arm('simout') })).toEqual({
      metrics: { seconds: 0.000020302, instructions: 4592, cycles: 40605, ipc: 0.11309 },
      violations: [],
      warnings: [],
    });
  });

  test('reads the new names, and gives no single cycle count for four cores', () => {
    const { metrics } = borrow(gem5, { 'stats.txt': edge('stats.txt') });
    expect(metrics).toEqual({ seconds: 3.87565129018, instructions: 2665005563 });
  });

  test('finds a statistic under either spelling, and leaves nan, inf and absent ones unreported', () => {
    const stats = {
      misses: 'system.cpu.dcache.overallMissRate::total',
      nan: 'system.physmem.writeRowHitRate',
      inf: 'system.cpu.l2cache.HardPFReq_mshr_miss_rate::total',
      absent: 'system.cpu.icp',
    };
    const { metrics, warnings } = simulate({ stats });
    expect(metrics).toMatchObject({ misses: 0.159452, nan: undefined, inf: undefined, absent: undefined });
    expect(warnings).toEqual(['stats.txt has no single value named system.cpu.icp']);
  });

  test('takes no bucket of a histogram for its value', () => {
    const row = 'board.cache_hierarchy.ruby_system.delayHistogram';
    const { metrics } = simulate({ stats: { row, mean: `${row}::mean` } }, { stats: edge('stats.txt') });
    expect(metrics).toMatchObject({ row: undefined, mean: 0.509819 });
  });

  test('reads one of several dumps only when told which', () => {
    const stats = arm('stats.txt') + edge('stats.txt');
    expect(simulate({}, { stats })).toEqual(failure('parser-failure', '2 dumps'));
    expect(borrow(gem5, { 'stats.txt': stats })).toEqual(failure('parser-failure', '2 dumps'));
    expect(simulate({ dump: 1 }, { stats }).metrics?.instructions).toBe(4592);
    expect(simulate({ dump: 'last' }, { stats }).metrics?.instructions).toBe(2665005563);
    expect(simulate({ dump: 3 }, { stats })).toEqual(failure('incomplete', 'no dump 3'));
  });

  test('counts only the instructions of the dump after a reset', () => {
    const reset = (text: string) => text.replace(/^(final_?tick +|sim_?insts +)/gim, '$19');
    expect(simulate({}, { stats: reset(arm('stats.txt')) }).metrics?.instructions).toBe(4592);
    expect(simulate({}, { stats: reset(edge('stats.txt')) }).metrics?.instructions).toBe(2665029286);
  });

  test('gives no number for a run that was cut short, hung or died', () => {
    const hung = arm('stats.txt').replace(/^final_tick.*/m, 'final_tick 18446744073709551615');
    expect(simulate({}, { stats: '' })).toEqual(failure('incomplete', 'no statistics'));
    expect(simulate({}, { stats: arm('stats.txt').slice(0, 50_000) })).toEqual(failure('incomplete', 'cut short'));
    expect(simulate({}, { stats: hung })).toEqual(failure('incomplete', 'ran out of events'));
    const log = 'src/mem/port.cc:62: fatal: Unconnected port!\nMemory Usage: 1 KBytes';
    expect(simulate({}, { log, exit: 1 })).toEqual(failure('tool-failure', 'Unconnected port'));
  });

  test('reports a workload that failed as a violation', () => {
    expect(simulate({}, { log: 'Simulated exit code not 0! Exit code is 3' }).violations).toHaveLength(1);
  });

  test('accepts a config.ini that has the requested values in its own units', () => {
    const parameters = {
      'system.cpu[0].dcache.size': '32KiB',
      'system.cpu[:].icache.size': '32kB',
      'system.cpu.type': 'DerivO3CPU',
      'system.cpu.dcache.writeback_clean': 'true',
      'system.cpu_clk_domain.clock': '2GHz',
      'system.physmem.tCK': '1.25ns',
      'system.voltage_domain.voltage': '1000mV',
    };
    expect(simulate({ parameters, args: ['--l1d_size=32kB', '--l1d_assoc', '2'] }).metrics?.cycles).toBe(40605);
  });

  test.for([
    [{ parameters: { 'system.cpu.dcache.size': '64KiB' } }, 'system.cpu.dcache.size is 32768, not 64KiB'],
    [{ parameters: { 'system.cpu_clk_domain.clock': '1GHz' } }, 'clock is 500, not 1GHz'],
    [{ parameters: { 'system.cpu[1].dcache.assoc': '2' } }, 'there is no system.cpu[1].dcache.assoc'],
    [{ args: ['--l2_size=4MB'] }, 'no l2 cache has the size 4MB'],
  ] as const)('refuses the numbers of another system: %j', ([facts, reason]) => {
    expect(simulate(facts)).toEqual(failure('setup-failure', reason));
  });

  test('checks every member of a vector', () => {
    const config = edge('config.ini');
    const check = (range: string) => simulate({ parameters: { 'system.mem_ctrls[:].dram.range': range } }, { config });
    expect(check('0:536870912:0:128')).toEqual(failure('setup-failure', 'system.mem_ctrls1.dram.range is'));
  });
});

describe('CACTI', () => {
  const report = (row: number, edit = (line: string) => line) => {
    const lines = corpusText('cacti/cache_old.cfg.out').split('\n');
    return { 'nx-eda-cacti.cfg.out': `${lines[0]}\n${edit(lines[row]!)}\n` };
  };

  test('reads a report, in which N/A is unreported', () => {
    expect(borrow(cacti, report(1)).metrics).toEqual({
      area: 2.24949,
      access_time: 1.47098,
      cycle_time: 1.86851,
      read_energy: 0.303592,
      write_energy: 0.615022,
      leakage: 63.7023,
    });
  });

  test('reports the leakage of all banks', () => {
    const banked = report(1, (line) => line.replace('131072, 1,', '131072, 4,'));
    expect(borrow(cacti, banked).metrics?.leakage).toBe(254.8092);
  });

  test('picks no row from a file to which many runs appended', () => {
    const files = { 'cache.cfg.out': corpusText('cacti/cache_old.cfg.out') };
    expect(borrow(cacti, files)).toEqual(failure('parser-failure', '212 runs'));
  });

  test('refuses a row that is cut short, is no number or describes another memory', () => {
    expect(
      borrow(
        cacti,
        report(1, (line) => line.slice(0, 84)),
      ),
    ).toEqual(failure('incomplete', 'cut short'));
    expect(
      borrow(
        cacti,
        report(1, (line) => line.replace('1.47098', '-nan')),
      ),
    ).toEqual(failure('tool-failure', '-nan'));
    const other = attempt(() => cacti.parse(returned(report(2)), { 'Capacity (bytes)': 8192 }));
    expect(other).toEqual(failure('setup-failure', 'is 4096, not 8192'));
  });

  test('fails on an invalid size, for which it exits with 0', () => {
    const result = attempt(() => cacti.parse(returned({}, 'Cache size must >=64\n'), {}));
    expect(result).toEqual(failure('tool-failure', 'Cache size must >=64'));
  });
});

describe('SCALE-Sim', () => {
  const reports = (folder: string, edit = (text: string) => text) =>
    Object.fromEntries(
      ['COMPUTE', 'DETAILED_ACCESS'].map((name) => [
        `${name}_REPORT.csv`,
        edit(corpusText(`scalesim/reports/${folder}/${name}_REPORT.csv`)),
      ]),
    );

  test('reads padded headers and rows that end in a comma', () => {
    expect(borrow(scalesim, reports('general/golden_trace_calc')).metrics).toEqual({
      cycles: 112283,
      cycles_with_prefetch: 116210,
      stall_cycles: 0,
      utilization: expect.closeTo(91.683096506, 8),
      sram_reads: 3294225 + 34848,
      sram_writes: 3484800,
      dram_reads: 1805023 + 34848,
      dram_writes: 3484831,
    });
    expect(borrow(scalesim, reports('sparsity/golden_trace')).metrics).toMatchObject({ stall_cycles: 167136 });
  });

  test('adds up layers and weights their utilization by cycles', () => {
    const [first, second] = [reports('general/golden_trace_calc'), reports('general/golden_trace_user_ws')];
    const both = Object.keys(first).map((name) => [name, first[name] + second[name]!.replace(/.*\n/, '')]);
    expect(borrow(scalesim, Object.fromEntries(both)).metrics).toMatchObject({
      cycles: 112283 + 52447,
      stall_cycles: 41248,
      utilization: expect.closeTo(67.4658, 3),
    });
  });

  test('gives no number for a report without rows or with half a row', () => {
    const cut = (edit: (text: string) => string) => borrow(scalesim, reports('general/golden_trace_calc', edit));
    expect(cut((text) => text.split('\n')[0]!)).toEqual(failure('incomplete', 'no row'));
    expect(cut((text) => text.slice(0, -4))).toEqual(failure('incomplete', 'cut short'));
  });

  test('fails on a missing configuration, for which it exits with 0', () => {
    const log = 'ERROR: scalesim.scale.py: Config file not found\nInput file:x.cfg\nExiting\n';
    expect(borrow(scalesim, {}, log)).toEqual(failure('tool-failure', 'Config file not found'));
  });
});

describe('Ramulator', () => {
  const log = (name: string) => corpusText(`ramulator2/run/ramulator_${name}.log`);

  test('averages latency over the reads that were accepted', () => {
    expect(borrow(ramulator, { 'run.log': log('ffn2') }).metrics).toEqual({
      cycles: 1059208077,
      reads: 84672512,
      writes: 262144,
      // The log's own avg_read_latency_0 is 104.97, over 351,447,342 tries.
      read_latency: 36891200665 / 84672512,
      row_hit_rate: 63618933 / (63618933 + 21315646 + 38),
    });
    expect(borrow(ramulator, {}, log('ffn8')).metrics?.cycles).toBe(1881800850);
  });

  test('adds up channels, whose keys repeat', () => {
    const channel = log('ffn2').slice(log('ffn2').indexOf('  Controller:'));
    const { metrics } = borrow(ramulator, {}, log('ffn2') + channel.replaceAll('_0:', '_1:'));
    expect(metrics?.read_latency).toBe((2 * 36891200665) / 84672512);
  });

  test('gives no number for an unfinished log, a counter that overflowed, or two runs', () => {
    expect(borrow(ramulator, {}, log('ffn16'))).toEqual(failure('incomplete', 'Loading trace file'));
    for (const length of [400, 700])
      expect(borrow(ramulator, {}, log('ffn2').slice(0, length)).outcome).toBe('incomplete');
    expect(borrow(ramulator, {}, log('ffn2').replace('84672512', '-5'))).toEqual(failure('tool-failure', '-5'));
    expect(borrow(ramulator, {}, log('ffn2') + log('ffn8'))).toEqual(failure('parser-failure', '2 runs'));
  });
});
