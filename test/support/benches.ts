import { AWKWARD, yamlText } from './shared-run.js';

const hex = Buffer.from(AWKWARD).toString('hex');

/** A bench for any Verilog simulator. `+how=` picks its fault. */
export const BENCH_FILES = {
  'tb.sv': `module tb;
  parameter [3:0] NARROW = 1;
  parameter integer OFFSET = 0;
  parameter [63:0] WIDE = 0;
  parameter TEXT = "";
  localparam FIXED = 1;
  reg [7:0] memory[0:3];
  reg clock = 0;
  reg [8*64-1:0] how, text, file;
  integer draw, urandom;
  wire [7:0] doubled;
  twice macro (.a(memory[1]), .y(doubled));
  initial begin
    if (!$value$plusargs("how=%s", how)) how = "pass";
    $readmemh("rom.hex", memory);
    if ($value$plusargs("file=%s", file)) $readmemh(file, memory);
    if ($value$plusargs("text=%s", text) && text == 512'h${hex} && TEXT == 512'h${hex}) $display("text is whole");
    repeat (50) begin draw = $random; urandom = $urandom; end
    #10.5 $display("doubled %0d narrow %0d offset %0d wide %0d", doubled, NARROW, OFFSET, WIDE);
    $display("random %0d urandom %0d", draw, urandom);
    if (how == "error") begin $write("unfinished line "); $error("sum is wrong"); end
    if (how == "assert") assert (NARROW == 0);
    if (how == "fatal") $fatal(1, "no way on");
    if (how == "stop") $stop;
    if (how == "hang") forever #5 clock = !clock;
    if (how == "idle") @(posedge clock);
    $finish;
  end
endmodule
`,
  'rom.hex': '01 15\n',
  'other.hex': '01 04\n',
  'long.hex': '1 2 3 4 5 6\n',
  'ip/twice.v':
    "module twice (input [7:0] a, output [7:0] y);\n  parameter FACTOR = 9'd2;\n  wire spare;\n  assign y = a * FACTOR;\nendmodule\n",
  'broken.sv': 'module tb;\n  wire a = ;\nendmodule\n',
};

export const BENCH_VIEWS = 'views: { ip: { verilog: ip/twice.v } }';
export const BENCH = 'top: tb, sources: tb.sv, views: ip';
export const BENCH_SET = `set: { NARROW: 15, OFFSET: -3, WIDE: 18446744073709551615, TEXT: ${yamlText(AWKWARD)} }`;
export const BENCH_SAYS = 'doubled 42 narrow 15 offset -3 wide 18446744073709551615';
export const DRAWS = String.raw`metrics: { random: { regex: '^random (\S+)' }, urandom: { regex: 'urandom (\S+)' } }`;

/** Values of `set` that a simulator would drop or cut, by the name of a stage. */
export const BAD_SETS = {
  absent: ['{ NAROW: 2 }', 'no parameter NAROW'],
  local: ['{ FIXED: 2 }', 'no parameter FIXED'],
  cut: ['{ NARROW: 17 }', 'does not fit the type of parameter NARROW'],
  negative: ['{ NARROW: -1 }', 'does not fit the type of parameter NARROW'],
  sign: ['{ OFFSET: 3000000000 }', 'does not fit the type of parameter OFFSET'],
  fraction: ['{ OFFSET: 2.5 }', 'does not fit the type of parameter OFFSET'],
};

export function badSetStages(options: string) {
  return Object.entries(BAD_SETS)
    .map(([name, [set]]) => `  ${name}: { ${options}, ${BENCH}, set: ${set} }`)
    .join('\n');
}
