import { expect, test } from 'vitest';
import { expectRefusals } from './support/physical.js';
import { requires } from './support/system.js';
import { study } from './support/workspace.js';

const design = `module decade #(parameter NEVER = 10) (input clk, enable);
  reg [3:0] n = 0;
  always @(posedge clk) if (enable) n <= n == 9 ? 0 : n + 1;
  always @* assert (n != NEVER);
endmodule
module prime (input [31:0] a, b);
  always @* assert (64'd1 * a * b != 64'd9223372036854775783);
endmodule
module silent (input a, output y);
  assign y = a;
endmodule
module vacuous (input clk, a);
  reg [1:0] n = 0;
  always @(posedge clk) n <= n + 1;
  always @* begin assume (n != 2); assert (n != 3); end
endmodule
module clocks (input one, two);
  reg a = 0, b = 0;
  always @(posedge one) a <= !a;
  always @(posedge two) b <= !b;
  always @* assert (a == b);
endmodule
module undefined (input a);
  wire y = a ? 1'bx : 1'b0;
  always @* assert (!y);
endmodule
// Fails in its second step alone, which induction never sees.
module second_step (input clk);
  reg was_first = 0;
  always @(posedge clk) was_first <= $initstate;
  always @* assert (!was_first);
endmodule
`;

test('yosys-smtbmc gives a proof, a counterexample, a bound or unknown, and never a vacuous pass', async (context) => {
  requires(context, 'bwrap', 'yosys', 'yosys-smtbmc', 'z3');
  const prove = 'tool: smtbmc, sources: design.v';
  const run = await study(
    `
stages:
  proof: { ${prove}, top: decade, depth: 3 }
  refuted: { ${prove}, top: decade, set: { NEVER: 5 } }
  short: { ${prove}, top: decade, set: { NEVER: 5 }, depth: 5 }
  plain: { ${prove}, top: decade, depth: 3, induction: false }
  hard: { ${prove}, top: prime, solver_timeout: 4s }
  silent: { ${prove}, top: silent, depth: 2 }
  vacuous: { ${prove}, top: vacuous }
  clocks: { ${prove}, top: clocks, depth: 2 }
  multiclock: { ${prove}, top: clocks, multiclock: true }
  undefined: { ${prove}, top: undefined }
  second_step: { ${prove}, top: second_step, depth: 1 }
`,
    { 'design.v': design },
  ).screen();

  const results = {
    proof: { result: 'proof' },
    refuted: { result: 'counterexample', bound: 6 },
    short: { result: 'bounded', bound: 5 },
    plain: { result: 'bounded', bound: 3 },
    hard: { result: 'unknown', bound: 0 },
    multiclock: { result: 'counterexample' },
    undefined: { result: 'counterexample', bound: 1 },
    second_step: { result: 'bounded', bound: 1 },
  };
  for (const [name, formal] of Object.entries(results)) {
    expect.soft(run.stage(name), name).toMatchObject({ outcome: 'formal', formal });
  }
  expect(run.stage('proof').metrics).toMatchObject({ assertions: { value: 1 }, violations: { value: 0 } });
  expect(run.record('proof').warnings).toEqual([]);
  expect(run.record('refuted').violations).toEqual([expect.stringMatching(/design\.v:4\..* fails in step 6/)]);
  expect(run.artifact('refuted', 'counterexample.vcd')).toMatch(/\$var wire 4 (\S+) n \$end[^]*^b0101 \1$/m);
  expectRefusals(run, {
    silent: ['setup-failure', /no assertion/],
    vacuous: ['setup-failure', /no trace of 3 steps/],
    clocks: ['setup-failure', /several clocks/],
  });
});
