import { beforeEach, expect, test } from 'vitest';
import { parse } from 'yaml';
import { corpusText, failure } from './support/replay.js';
import { corpus, requires, temporaryFolder } from './support/system.js';
import { study } from './support/workspace.js';

beforeEach((context) => requires(context, corpus, 'tclsh'));

const AWKWARD = 'a "b" [exit 7]; $c {';

const decoded = (text: string) => `[binary decode base64 {${Buffer.from(text).toString('base64')}}]`;

/** A stand-in that prints its arguments, runs some Tcl, and writes these files. */
function fake(body: string, files: Record<string, string> = {}) {
  return [
    '#!/usr/bin/env tclsh',
    'proc slurp {path} { read [open $path] }',
    'proc save {path text} { file mkdir [file dirname $path]; set out [open $path w]; puts -nonewline $out $text; close $out }',
    'foreach word $argv { puts "argument $word" }',
    body,
    ...Object.entries(files).map(([path, text]) => `save ${path} ${decoded(text)}`),
  ].join('\n');
}

/** Runs the tool's script in a real Tcl, and prints each command that Tcl lacks with one word between each `|`. */
const RUN_SCRIPT = `
proc unknown {args} { puts [join $args |]; if {[string match get_* [lindex $args 0]]} { return [lrange $args end end] }; return 1 }
source [lindex $argv end]`;

function screen(yaml: string, files: Record<string, string>, programs: Record<string, string>, site = {}) {
  const created = study(yaml, files, site);
  created.env.PATH = `${temporaryFolder(programs)}:${process.env.PATH}`;
  return created.screen();
}

test('gem5 gets its parameters as literals, and only the system that was asked for has numbers', async () => {
  const replay = Object.fromEntries(
    ['stats.txt', 'config.ini'].map((name) => [`m5out/${name}`, corpusText(`gem5/2020-arm-o3/${name}`)]),
  );
  const run = await screen(
    `
parameters:
  l1: { unit: KiB, values: [32, 64] }
stages:
  sim:
    tool: gem5
    script: se.py
    args: [--caches, --cmd, 'my hello']
    set: { 'system.cpu[0].dcache.size': $l1, system.cpu.dcache.writeback_clean: true }
    stats: { misses: { name: 'system.cpu.dcache.overallMissRate::total', better: lower } }
  text:
    tool: gem5
    script: se.py
    set: { system.readfile: '"; import os #' }
  borrowed:
    tool: command
    run: cp saved.txt stats.txt
    inputs: [saved.txt]
    outputs: [stats.txt]
    parse: { tool: gem5, files: [stats.txt] }
`,
    { 'se.py': '', 'saved.txt': replay['m5out/stats.txt']! },
    { 'gem5.opt': fake('', replay) },
  );
  expect(run.stage('sim')).toMatchObject({
    outcome: 'complete',
    metrics: { seconds: { value: 0.000020302, unit: 's' }, misses: { value: 0.159452 } },
  });
  const log = run.artifact('sim', 'tool.log');
  expect(log).toContain('argument se.py\nargument --caches\nargument --cmd\nargument my hello\n');
  expect(log).toContain('argument system.cpu[0].dcache.size = "32KiB"\n');
  expect(log).toContain('argument system.cpu.dcache.writeback_clean = True\n');
  expect(run.stage('sim', 1)).toMatchObject(failure('setup-failure', 'size is 32768, not 64KiB'));
  expect(run.stage('sim', 1).metrics.seconds.value).toBe('unreported');
  expect(run.artifact('text', 'tool.log')).toContain('argument system.readfile = "\\"; import os #"\n');
  expect(run.stage('borrowed').metrics.cycles.value).toBe(40605);
});

test('CACTI finds its data and gets exact values, and a size that it refuses is a failure', async () => {
  const report = corpusText('cacti/cache_old.cfg.out').split('\n', 2).join('\n');
  const body = `
set config [slurp [lindex $argv 1]]
if {[string match "*\\n-size (bytes) 32\\n*" $config]} { puts stderr "Cache size must >=64"; exit 0 }
puts "[slurp tech_params/90nm.dat]<$config>"`;
  const run = await screen(
    `
parameters:
  size: { unit: B, values: [128KiB, 32, 0.5, 4GiB] }
stages:
  memory: { tool: cacti, folder: cacti, size: $size, technology: 0.09um, type: ram }
`,
    { 'cacti/tech_params/90nm.dat': 'data', 'cacti/cache.cfg': `\ufeff\r\n${corpusText('cacti/cache.cfg')}` },
    { cacti: fake(body, { '[lindex $argv 1].out': report }) },
  );
  expect(run.stage('memory').metrics.area).toMatchObject({ value: 2.24949, unit: 'mm2' });
  expect(run.artifact('memory', 'tool.log')).toMatch(
    /^data<#[^]*\n-size \(bytes\) 131072\n-associativity 1\n-technology \(u\) 0.09\n-cache type "ram"\n>/m,
  );
  expect(run.stage('memory', 1)).toMatchObject(failure('tool-failure', 'Cache size must >=64'));
  expect(run.stage('memory', 2)).toMatchObject(failure('invalid-request', 'whole number of bytes'));
  expect(run.stage('memory', 3)).toMatchObject(failure('invalid-request', 'below 4GiB'));
});

test('SCALE-Sim gets every layer however the file was saved, and no setting that it would ignore', async (context) => {
  requires(context, 'python3');
  const reports = ['COMPUTE_REPORT.csv', 'DETAILED_ACCESS_REPORT.csv'].map((name) => [
    `scalesim/${name}`,
    corpusText(`scalesim/reports/general/golden_trace_calc/${name}`),
  ]);
  const library = temporaryFolder({
    ...Object.fromEntries(reports),
    'scalesim/scale_sim.py': `
import configparser, os, shutil
class scalesim:
    def __init__(self, config, topology, layout, **options):
        self.config = configparser.ConfigParser()
        self.config.read(config)
        presets = self.config["architecture_presets"]
        print(presets["ArrayHeight"], presets["IfmapSramSzkB"], os.path.exists(layout), repr(open(topology).read()))
    def run_scale(self, top_path):
        shutil.copytree(os.path.dirname(__file__), top_path + "/" + self.config["general"]["run_name"], copy_function=shutil.copyfile)
`,
  });
  const config = corpusText('scalesim/configs/scale.cfg');
  const stage = (rest: string) => `{ tool: scalesim, image: scale, ${rest} }`;
  const run = await screen(
    `
parameters:
  sram: { unit: MiB, values: [2] }
stages:
  clean: ${stage('config: a.cfg, topology: a.csv, set: { ArrayHeight: 8, IfmapSramSzkB: $sram }')}
  saved: ${stage('config: b.cfg, topology: b.csv, set: { ArrayHeight: 8, IfmapSramSzkB: $sram }')}
  ignored: ${stage('config: a.cfg, topology: a.csv, set: { Bandwidth: 4 }')}
  defaulted: ${stage('config: c.cfg, topology: a.csv')}
  kind: ${stage('config: a.cfg, topology: a.csv, kind: gemm')}
  missing: ${stage('config: none.cfg, topology: a.csv')}
`,
    {
      'a.cfg': config,
      'b.cfg': `\ufeff${config.replaceAll('\n', '\r\n')}`,
      'c.cfg': config.replace('CALC', 'calc'),
      'a.csv': corpusText('scalesim/configs/alexnet_part.csv'),
      'b.csv': '\ufeff"Conv1 "," 224",224,11,11,3,96,4\r\n,,,,,,,\n,,\r\n',
    },
    {},
    { isolation: 'none', images: { scale: { folders: [library], env: { PYTHONPATH: library } } } },
  );
  for (const name of ['clean', 'saved']) {
    expect(run.stage(name)).toMatchObject({ outcome: 'complete', metrics: { cycles: { value: 112283 } } });
    expect(run.artifact(name, 'tool.log')).toBe("8 2048 True 'Layer,\\nConv1,224,224,11,11,3,96,4,\\n'\n");
  }
  expect(run.stage('ignored')).toMatchObject(failure('invalid-request', 'ignores Bandwidth'));
  expect(run.stage('defaulted')).toMatchObject(failure('invalid-request', 'InterfaceBandwidth must be'));
  expect(run.stage('kind')).toMatchObject(failure('invalid-request', 'needs 3 whole numbers'));
  expect(run.stage('missing')).toMatchObject(failure('setup-failure', 'none.cfg'));
});

test('Ramulator gets its traces and values as data, and no key that it would ignore', async () => {
  const text = 'x: [y] # z';
  const body = `puts "<[slurp [lindex $argv 1]]>[slurp {my run.trace}]"\nputs ${decoded(corpusText('ramulator2/run/ramulator_ffn2.log'))}`;
  const run = await screen(
    `
stages:
  dram:
    tool: ramulator
    config: o3.yaml
    traces: my run.trace
    set: { MemorySystem.DRAM.org.rank: 4, MemorySystem.AddrMapper.impl: '${text}' }
  misspelt: { tool: ramulator, config: o3.yaml, traces: my run.trace, set: { MemorySystem.DRAM.org.ranks: 4 } }
  lost: { tool: ramulator, config: o3.yaml }
`,
    { 'o3.yaml': corpusText('ramulator2/config-2.0/example_config.yaml'), 'my run.trace': 'LD 0' },
    { ramulator2: fake(body) },
  );
  expect(run.stage('dram')).toMatchObject({ outcome: 'complete', metrics: { cycles: { value: 1059208077 } } });
  const expected = parse(corpusText('ramulator2/config-2.0/example_config.yaml'));
  expected.Frontend.traces = ['my run.trace'];
  expected.MemorySystem.DRAM.org.rank = 4;
  expected.MemorySystem.AddrMapper.impl = text;
  expect(parse(/<([^]*)>LD 0/.exec(run.artifact('dram', 'tool.log'))![1]!)).toEqual(expected);
  expect(run.stage('misspelt')).toMatchObject(failure('invalid-request', 'no value at MemorySystem.DRAM.org.ranks'));
  expect(run.stage('lost')).toMatchObject(failure('setup-failure', 'example_inst.trace'));
});

test('OpenROAD gets the period in the unit of the library, and an error stops its flow', async () => {
  const products = {
    'metrics.json': corpusText('openroad/orfs-metadata/asap7_aes_metadata-base-ok.json'),
    'layout.v': 'module top; endmodule',
    'layout.def': 'DESIGN top ;',
  };
  const stage = (rc: string) => `
    tool: openroad
    views: [cells]
    netlist: top.v
    top: '${AWKWARD.replace('$', '$$$$')}'
    clock: { port: clk, period: 0.4ns }
    site: core
    utilization: 0.4
    pins: { horizontal: M4, vertical: M5 }
    rc: ${rc}`;
  const run = await screen(
    `
views:
  cells: { liberty: cells.lib, lef: cells.lef }
stages:
  layout: ${stage('wire rc.tcl')}
  broken: ${stage('broken.tcl')}
`,
    {
      'cells.lib': 'library (cells) { time_unit : "1ps"; cell (INV) { area : 1; pin (A) { direction : input; } } }',
      'cells.lef': 'MACRO INV\n SIZE 1 BY 1 ;\n PIN A\n DIRECTION INPUT ;\n END A\nEND INV\n',
      'top.v': 'module top (input clk); INV i (.A(clk)); endmodule',
      'wire rc.tcl': 'set_wire_rc -layer M3',
      'broken.tcl': 'error "no such layer"',
    },
    { openroad: fake(`proc read_sdc {path} { source $path }${RUN_SCRIPT}`, products) },
  );
  expect(run.stage('layout')).toMatchObject({
    outcome: 'violation',
    metrics: { slack: { value: -0.0464286, unit: 'ns' }, area: { value: 2043.5, unit: 'um2' } },
  });
  expect(run.artifact('layout', 'tool.log').split('\n')).toEqual(
    expect.arrayContaining([
      `link_design|${AWKWARD}`,
      'create_clock|-name|clock|-period|400|clk',
      'initialize_floorplan|-site|core|-utilization|40.0|-core_space|2',
      'set_wire_rc|-layer|M3',
      'detailed_route|-output_drc|drc.rpt',
    ]),
  );
  expect(run.stage('broken')).toMatchObject(failure('tool-failure', 'no such layer'));
  expect(run.artifact('broken', 'tool.log')).not.toContain('global_placement');
});

test('Vivado gets paths, macros and parameters as single words', async () => {
  const reports = {
    'utilization.rpt': corpusText('vivado/vivado-artix7_top_utilization_placed.rpt'),
    'timing.rpt': corpusText('vivado/vivado-artix7_top_timing_summary_routed.rpt'),
    'route_status.rpt': 'Design Route Status\n # of nets with routing errors.......... : 0 :\n',
  };
  const run = await screen(
    `
stages:
  fpga:
    tool: vivado
    part: xc7a200tffv1156-2
    top: top
    sources: [my rtl/top.sv]
    defines: { NOTE: '[exit 7]' }
    set: { N: 4, NAME: 'a; [exit 7]' }
    clock: { port: clk, period: 5000ps }
`,
    { 'my rtl/top.sv': 'module top #(parameter N = 1, NAME = "") (input clk); endmodule' },
    { vivado: fake(`proc read_xdc {paths} { source [lindex $paths 0] }${RUN_SCRIPT}`, reports) },
  );
  expect(run.stage('fpga')).toMatchObject({
    outcome: 'violation',
    metrics: { luts: { value: 1009 }, slack: { value: -3.463 } },
  });
  expect(run.artifact('fpga', 'tool.log').split('\n')).toEqual(
    expect.arrayContaining([
      'read_verilog|-sv|{my rtl/top.sv}',
      'create_clock|-name|clock|-period|5|clk',
      'synth_design|-top|top|-part|xc7a200tffv1156-2|-mode|out_of_context|-verilog_define|NOTE=[exit 7]|-generic|N=4|-generic|NAME="a; [exit 7]"',
    ]),
  );
});

test('SymbiYosys gets the elaborated design, and each of its exit codes has its outcome', async (context) => {
  requires(context, 'yosys');
  const body = `
set job [slurp [lindex $argv end]]
set design [slurp nx-eda-design.il]
regexp {parameter .CODE (\\d+)} $design -> code
set end "SBY 1:00:00 \\[sby-work\\] DONE ([dict get {0 PASS 2 FAIL 4 UNKNOWN 16 ERROR} $code], rc=$code)\\n"
save sby-work/config.sby $job
save sby-work/model/design_prep.il $design
save sby-work/logfile.txt $end
puts $end
exit $code`;
  const unused = Object.fromEntries(['yosys-smtbmc', 'yosys-witness', 'z3'].map((name) => [name, '#!/bin/sh\n']));
  const run = await screen(
    `
parameters:
  code: [0, 2, 4, 16]
stages:
  proof: { tool: sby, top: top, sources: top.sv, set: { CODE: $code }, mode: bmc, depth: 7 }
`,
    { 'top.sv': 'module top #(parameter CODE = 1) (input [7:0] a); always @* assert (a != CODE); endmodule' },
    { sby: fake(body), ...unused },
  );
  const results = [0, 1, 2, 3].map((index) => run.stage('proof', index));
  expect(results.map(({ outcome }) => outcome)).toEqual(['formal', 'formal', 'formal', 'tool-failure']);
  expect(results.slice(0, 3).map(({ formal }) => formal)).toEqual([
    { result: 'bounded', bound: 7 },
    { result: 'counterexample' },
    { result: 'unknown' },
  ]);
});
