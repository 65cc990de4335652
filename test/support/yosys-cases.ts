// Small designs, each with the options of its stage and what must come of it on every version of Yosys.

const gate = (body: string, parameters = '') =>
  `module t ${parameters}(input clk, a, b, output y); ${body} endmodule\n`;
const synth = (rtl: string, options = {}, files = {}) => ({
  options: { views: ['cells'], ...options },
  files: { 't.v': rtl, ...files },
});
const prove = (body: string, options = {}) => ({
  options: { mode: 'prove', ...options },
  files: { 't.v': gate(body) },
});
const equiv = (gold: string, other: string, options = {}) => ({
  options: { mode: 'equiv', against: { sources: 'other.v' }, ...options },
  files: { 't.v': gate(gold), 'other.v': gate(other) },
});
const fails = (outcome: string, reason: RegExp) => ({ outcome, reason });
const has = (metrics: Record<string, number>) => ({ outcome: 'complete', metrics });
const shows = (result: string, bound?: number) => ({ outcome: 'formal', formal: { result, ...(bound && { bound }) } });

/** One flip-flop if the condition holds; otherwise nothing, which is refused. */
const onlyIf = (condition: string, parameters: string) =>
  gate(`reg q; always @(posedge clk) q <= a; assign y = (${condition}) ? q : 1'b0;`, `#(${parameters}) `);
const oneFlipFlop = has({ cells: 1, flip_flops: 1, area: 36 });
const counter = 'reg [3:0] n = 0; always @(posedge clk) n <= n + 1; assign y = n[0];';
const register = (edge: string) => `reg q; always @(${edge} clk) q <= a; assign y = q;`;

export const CASES = {
  nand: [synth(gate('assign y = !(a && b);')), has({ cells: 1, flip_flops: 0, area: 8 })],
  empty: [synth(gate('')), fails('setup-failure', /top module is empty/)],
  wires_only: [synth(gate('assign y = a;')), fails('incomplete', /no cells in t/)],
  missing_module: [synth(gate('ram r (a, y);')), fails('setup-failure', /module "ram" \(instance r in t\)/)],
  black_box: [
    synth(`(* blackbox *) module ram (input a, output y); endmodule\n${gate('ram r (a & b, y);')}`),
    fails('setup-failure', /ram .* is a black box/),
  ],
  latch: [synth(gate('reg q; always @* if (a) q = b; assign y = q;')), fails('setup-failure', /latch/)],
  set_and_reset: [
    synth(
      gate(
        'reg q; always @(posedge clk, posedge a, posedge b) if (a) q <= 0; else if (b) q <= 1; else q <= !q; assign y = q;',
      ),
    ),
    fails('setup-failure', /flip-flop/),
  ],
  tri_state: [synth(gate("assign y = a ? b : 1'bz;")), fails('setup-failure', /no library cell .*TBUF/)],
  wrong_top: [synth(gate('assign y = !a;'), { top: 'tt' }), fails('setup-failure', /no module "tt"/)],
  wrong_parameter: [
    synth(onlyIf('N', 'parameter N = 1'), { set: { M: 1 } }),
    fails('setup-failure', /no parameter "M"/),
  ],
  local_parameter: [
    synth(gate('localparam N = 1; assign y = a ^ b ^ N;'), { set: { N: 0 } }),
    fails('setup-failure', /local parameter/),
  ],
  too_wide: [
    synth(onlyIf('N', 'parameter [3:0] N = 1'), { set: { N: 17 } }),
    fails('setup-failure', /17 does not fit the parameter N of t, which became 1/),
  ],
  fraction_for_integer: [
    synth(onlyIf('N', 'parameter integer N = 1'), { set: { N: 2.5 } }),
    fails('setup-failure', /2.5 does not fit/),
  ],
  exact_values: [
    synth(
      onlyIf(
        `N < 0 && N == -5 && B == 64'h10000000001 && R > 2.4 && H == 8'hA5 && S == "a\\042; b # \\140c"`,
        'parameter N = 1, parameter [63:0] B = 0, parameter real R = 0.0, parameter H = 0, parameter S = ""',
      ),
      { set: { N: -5, B: 2 ** 40 + 1, R: 2.5, H: "8'hA5", S: 'a"; b # `c' } },
    ),
    oneFlipFlop,
  ],
  misspelt_wire: [
    synth(gate('wire sum = a ^ b; assign y = smu & a;')),
    fails('tool-failure', /nothing drives the wire t.smu/),
  ],
  two_drivers: [synth(gate('assign y = a & b; assign y = a | clk;')), fails('tool-failure', /conflicting drivers/)],
  syntax_error: [synth(gate('assign y = ;')), fails('tool-failure', /t\.v:1: ERROR: syntax error/)],
  saved_on_windows: [synth(`\uFEFF${gate(register('posedge')).replaceAll('; ', ';\r\n')}`), oneFlipFlop],
  awkward_names: [
    synth(
      `\`include "one.vh"\n${onlyIf('`ONE && `TWO == 2', 'parameter N = 0')}`,
      { sources: ['t.v', 'é; x #.v'], includes: ['my headers'], defines: { TWO: '1 + 1' } },
      { 'my headers/one.vh': '`define ONE 1\n', 'é; x #.v': 'module unused; endmodule\n' },
    ),
    oneFlipFlop,
  ],
  library_folder: [
    synth(
      gate('flop f (clk, a, y);'),
      { sources: 't.f' },
      {
        't.f': '-y ip +libext+.v t.v\n',
        'ip/flop.v': 'module flop (input c, d, output reg q); always @(posedge c) q <= d; endmodule\n',
        'ip/broken.v': 'not Verilog\n',
      },
    ),
    oneFlipFlop,
  ],
  kept_hierarchy: [
    synth(`(* keep_hierarchy *) module flop (input c, d, output reg q); always @(posedge c) q <= d; endmodule
      ${gate('wire m; flop f (clk, a, m); flop g (clk, m, y); always @(posedge clk) assert (a);')}`),
    has({ cells: 2, flip_flops: 2, area: 72 }),
  ],

  proof: [
    prove(`reg [3:0] n = 0; always @(posedge clk) n <= n == 9 ? 0 : n + 1; assign y = a; always @* assert (n < 10);`),
    shows('proof'),
  ],
  counterexample: [prove(`${counter} always @* assert (n != 5);`), shows('counterexample', 6)],
  short_bound: [prove(`${counter} always @* assert (n != 12);`, { depth: 4 }), shows('bounded', 4)],
  no_assertion: [prove(counter), fails('setup-failure', /no assertion/)],
  false_assumption: [
    prove(`${counter} always @* begin assume (n != 2); assert (n != 5); end`),
    fails('setup-failure', /satisfies the assumptions/),
  ],
  reset_to_initial_state: [
    prove(
      'reg [3:0] n = 0; always @(posedge clk) n <= a ? 0 : n + 1; assign y = a; initial assume (a); always @* assert (n != 3);',
    ),
    shows('counterexample', 5),
  ],
  unknown_bit: [prove("assign y = a ? 1'bx : 1'b0; always @* assert (!y);"), shows('counterexample', 1)],
  two_clocks: [
    prove(
      'reg p = 0, q = 0; always @(posedge clk) p <= !p; always @(posedge a) q <= !q; assign y = p; always @* assert (p == q);',
    ),
    fails('setup-failure', /several clocks .*multiclock/),
  ],
  two_clocks_modelled: [
    prove(
      'reg p = 0, q = 0; always @(posedge clk) p <= !p; always @(posedge a) q <= !q; assign y = p; always @* assert (p == q);',
      { multiclock: true },
    ),
    shows('counterexample', 2),
  ],

  equal: [equiv('assign y = !(a && b);', 'assign y = !a || !b;'), shows('proof')],
  unequal: [equiv(counter, counter.replace('y = n[0]', 'y = n[0] ^ (n == 3)')), shows('counterexample', 4)],
  unequal_later: [
    equiv(counter, counter.replace('y = n[0]', 'y = n[0] ^ (n == 9)'), { depth: 3 }),
    shows('bounded', 3),
  ],
  unequal_inside_only: [equiv('wire m = a & b; assign y = !m;', 'wire m = !(a & b); assign y = m;'), shows('proof')],
  never_reset: [
    equiv(counter.replace(' = 0', ''), counter.replace(' = 0', '').replace('+ 1', '+ 2')),
    shows('unknown'),
  ],
  other_ports: [
    {
      ...equiv('', ''),
      files: { 't.v': gate('assign y = a;'), 'other.v': 'module t (input a, output y); assign y = a; endmodule' },
    },
    fails('tool-failure', /match/),
  ],
  other_edge: [equiv(register('posedge'), register('negedge')), fails('setup-failure', /several clocks/)],
};
