import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { SRAM } from '../../test/support/views.js';
import { FormatError } from './cells.js';
import { readLef } from './lef.js';
import { readLiberty } from './liberty.js';
import { checkUpf, upfIncludes } from './upf-check.js';
import { readVerilog } from './verilog-ports.js';

function chunks(text: string, size = 1 << 16) {
  const bytes = Buffer.from(text);
  return Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) => bytes.subarray(at * size, (at + 1) * size));
}

const verilog = (text: string) => readVerilog([{ path: 'a.v', text }]);
const ports = (text: string) =>
  verilog(text).modules[0]!.pins.map(
    (pin) => `${pin.direction} ${pin.name}${pin.unsized ? '?' : (pin.range?.join(':') ?? '')}`,
  );

const design = {
  top: 'top',
  modules: {
    top: {
      ports: ['clk', 'en'],
      nets: ['bus'],
      instances: { core: '$paramod\\core\\N=2', 'lane[0].pe': 'pe', ram: 'ram' },
    },
    '$paramod\\core\\N=2': { ports: ['q'], nets: ['state'], instances: { pe: 'pe' } },
    pe: { ports: ['sum'], nets: [], instances: {} },
  },
};
const upf = (text: string, child = '') =>
  checkUpf(
    [
      { path: 'p/a.upf', text },
      { path: 'p/b.upf', text: child },
    ],
    design,
  );

describe('Liberty', () => {
  test('gives units, conditions and kinds of cell however a vendor spells them', async () => {
    const { summary, voltage, temperature, cells } = await readLiberty(
      chunks(`library ("x") { time_unit : 10ps
        capacitive_load_unit (1.0, "ff") voltage_unit : "1mV"; nom_voltage : 900; nom_temperature : 25;
        operating_conditions (hot) { temperature : 100 } default_operating_conditions : hot;
        cell (inv) { area : 2; pin (A) { direction : input; capacitance : 3 } pin (Y) { direction : output; function : "(!A)" } }
        cell (buf) { dont_use : true; pin (A) { direction : "input" } pin (Y) { direction : output; function : A } };
        cell (dff) { ff (Q, QN) { } test_cell () { pin (T) { } } pin (a, b) { } bundle (z) { members (z1, z2); } } }`),
    );
    expect(summary).toMatchObject({ name: 'x', timeUnit: '10ps', capacitanceUnit: '1fF' });
    expect(summary.cells).toEqual([
      { name: 'inv', area: 2, kind: 'inverter', inputCapacitance: 3, dontUse: false },
      { name: 'buf', kind: 'buffer', dontUse: true },
      { name: 'dff', kind: 'flip-flop', dontUse: false },
    ]);
    expect([voltage?.value, temperature?.value]).toEqual([0.9, 100]);
    expect(cells[2]?.pins.map(({ name }) => name)).toEqual(['a', 'b', 'z1', 'z2']);
  });
});

describe('LEF', () => {
  test('takes no property, comment or string for a macro, and follows BUSBITCHARS', async () => {
    const text = `BUSBITCHARS "<>" ; PROPERTYDEFINITIONS MACRO p STRING ; END PROPERTYDEFINITIONS # MACRO c
      LAYER m1 PROPERTY x "END m1
      MACRO s" ; END m1 macro a size 2 by 3; PIN d<1> DIRECTION OUTPUT TRISTATE ; PORT END END d<1> END a`;
    expect(await readLef(chunks(text))).toEqual([
      { name: 'a', line: 3, pins: [{ name: 'd', line: 3, range: [1, 1], direction: 'output' }] },
    ]);
  });
});

describe('Verilog', () => {
  test.for<[string, string[]]>([
    ['module m(input [3:0] a, b, output reg signed c = 0); endmodule', ['input a3:0', 'input b3:0', 'output c']],
    [
      'module m(a, q); function f; input [9:0] a; endfunction input a; output q; reg [0:7] q; endmodule',
      ['input a', 'output q0:7'],
    ],
    ["module m #(N = 'h10, W = N > 8 ? 2**3 : 1)(input [W>4 ? W-1 : 0:0] a); endmodule", ['input a7:0']],
    [
      '`define R(n) [(n)-1:0]\n`ifdef X\n`define W 1\n`elsif R\n`define W 6 // six\n`endif\nmodule m((* a *) inout `R(`W) a); endmodule',
      ['inout a5:0'],
    ],
    [
      'module m import p::*; (input t a, output p::e b, input int c, input [1:0][3:0] d); endmodule package p; localparam N = 3; typedef struct packed { logic [N:0] x, y; logic z; } t; typedef enum logic [1:0] { A = 1, B } e; endpackage',
      ['input a8:0', 'output b1:0', 'input c31:0', 'input d7:0'],
    ],
    [
      'module m(input [`W:0] a, input b [4], input [N:0] c, axi.slave d); parameter N = N; endmodule',
      ['input a?', 'input b?', 'input c?', 'undefined d?'],
    ],
    [
      'primitive p(o, i); table ? (01) : 1; endtable endprimitive module m(\\a[0] ); input \\a[0] ; always @(*) ; endmodule',
      ['input a0:0'],
    ],
  ])('reads the ports of %s', ([text, expected]) => expect(ports(text)).toEqual(expected));

  test('refuses a macro without end, and a port list that it cannot see', () => {
    expect(() => verilog('`define A `A `A\n`A')).toThrow('expands without end');
    expect(() => verilog('module m(`PORTS); endmodule')).toThrow('the ports of m depend on `PORTS');
  });
});

describe('UPF', () => {
  test('follows variables, loops, scopes, wildcards and loaded files', () => {
    const text = `set_design_top top; set pe pe
      for {set i 0} {$i < 1} {incr i} { create_power_domain P$i -elements [list lane\\[$i\\].$pe lane[0]/pe c*/$pe] }
      if {$pe eq "pe"} { create_supply_set S } else { nonsense }
      load_upf [file dirname [info script]]/b.upf -scope core
      set_isolation i -domain core/C -isolation_supply P0.primary -isolation_signal bus[2] -elements {core/pe/sum}
      set_scope core; set_retention r -domain C -save_signal {../en high} -retention_supply /S -elements state`;
    expect(upf(text, 'set_design_top core\ncreate_power_domain C -elements {pe}')).toEqual({
      problems: [],
      unchecked: [],
    });
    expect(upfIncludes('p/a.upf', text)).toEqual(['p/b.upf']);
    expect(upf(text, '\ncreate_power_domain C -elements {q}').problems).toEqual([
      'p/b.upf:2: create_power_domain -elements names q, but module core has no instance q',
    ]);
  });

  test.for([
    'create_power_domain P -elements [find_objects . -pattern x]',
    'create_power_domain P -elements $::env(BLOCK)',
    'create_power_domain P -elements ram/bank',
    'create_supply_net V; connect_supply_net V -ports ram/VDD',
    'proc p {} { create_supply_net V }; p; add_port_state V',
    'if {[info exists x]} { set_scope core }; create_power_domain P -elements pe',
    'vendor_command -elements nothing',
  ])('reports as unchecked: %s', (text) => {
    const { problems, unchecked } = upf(text);
    expect([problems, unchecked[0]]).toEqual([[], expect.stringMatching(/^p\/a.upf:1: /)]);
  });

  test.for([
    ['create_supply_port V; connect_supply_net V -ports V', 'creates this supply net'],
    ['set_isolation i -domain P', 'creates this power domain'],
    ['set_port_attributes -ports {clk bus}', 'has no port bus'],
    ['create_power_switch s -control_port {c core/on}', 'has no port or net on'],
    ['create_power_domain P -elements {core', 'never closed'],
    ['source a.upf', 'nested without end'],
  ])('refuses: %s', ([text, message]) => expect(upf(text!).problems).toEqual([expect.stringContaining(message!)]));
});

describe('fuzzing', () => {
  const readers: Array<[keyof typeof SRAM, (text: string, size?: number) => Promise<unknown>]> = [
    ['typ.lib', (text, size) => readLiberty(chunks(text, size))],
    ['sram.lef', (text, size) => readLef(chunks(text, size))],
    ['sram.v', async (text) => verilog(text)],
    ['sram.upf', async (text) => upf(text)],
  ];
  const outcome = (reading: Promise<unknown>) =>
    reading.catch((error) =>
      error instanceof FormatError ? `${error.line}: ${error.message}` : Promise.reject(error),
    );
  const noise = fc.oneof(
    fc.string({ unit: 'binary', maxLength: 3 }),
    fc.constantFrom(
      ...'{ } ( ) [ ] " \\ /* // (* ` $ # ; : , - 99999999999 END __proto__ `ifdef `define module'.split(' '),
      '\n',
    ),
  );

  test.for(readers)('a damaged %s is read or refused, whatever the size of its chunks', async ([name, read]) => {
    const edits = fc.array(fc.tuple(fc.nat(SRAM[name].length), fc.nat(12), noise), { maxLength: 4 });
    const property = fc.asyncProperty(edits, fc.integer({ min: 1, max: 40 }), async (changes, size) => {
      const text = changes.reduce((old, [at, cut, put]) => old.slice(0, at) + put + old.slice(at + cut), SRAM[name]);
      expect(await outcome(read(text, size))).toEqual(await outcome(read(text)));
    });
    await fc.assert(property, { seed: 1, numRuns: 400 });
  });

  test.for([
    [0, 'library', '}'],
    [1, 'MACRO', 'END sram'],
    [2, 'module sram_core', 'endmodule'],
  ] as const)('reader %i refuses a file that is cut anywhere after %s', async ([index, start, end]) => {
    const [name, read] = readers[index]!;
    const text = SRAM[name];
    for (let cut = text.indexOf(start) + start.length; cut < text.lastIndexOf(end) + end.length; cut++) {
      await expect(read(text.slice(0, cut))).rejects.toThrow(FormatError);
    }
  });
});
