import { parse } from 'csv-parse/sync';
import { z } from 'zod';
import { readIni } from '../formats/ini.js';
import { numberIn, readPaddedCsv, type Row } from '../formats/padded-csv.js';
import { toFraction, toNearest, type Exact } from '../formats/units.js';
import { pathOption, quantity } from '../options.js';
import { firstError, lastLine, unrecognisedWarnings } from '../shared/log.js';
import { oneFile } from '../shared/paths.js';
import { defineTool, StageFailure, type Reading, type Returned } from '../tool.js';

const [CONFIG, TOPOLOGY, LAYOUT, DRIVER] = [
  'nx-eda-scale.cfg',
  'nx-eda-topology.csv',
  'nx-eda-layout.csv',
  'nx-eda-scale.py',
];
const [COMPUTE, ACCESS] = ['COMPUTE_REPORT.csv', 'DETAILED_ACCESS_REPORT.csv'];
const RUN = 'scalesim-reports';

// SCALE-Sim's own command line ignores `-s N` and always writes traces, which reach gigabytes.
const DRIVER_TEXT = `import sys
from scalesim.scale_sim import scalesim

config, topology, layout, kind = sys.argv[1:]
scalesim(
    save_disk_space=True, verbose=False, config=config, topology=topology, layout=layout, input_type_gemm=kind == "gemm"
).run_scale(top_path=".")
`;

const size = z.int().positive();
const kibibytes = quantity('KiB').pipe(z.int('must be a whole number of KiB').positive());
const dataflow = z.enum(['os', 'ws', 'is']);
const interfaceBandwidth = z.enum(['USER', 'CALC']);

/** Only settings that SCALE-Sim reads: its example files have others, such as MemoryBanks, that change nothing. */
const settings = z.strictObject({
  ArrayHeight: size,
  ArrayWidth: size,
  IfmapSramSzkB: kibibytes,
  FilterSramSzkB: kibibytes,
  OfmapSramSzkB: kibibytes,
  Dataflow: dataflow,
  InterfaceBandwidth: interfaceBandwidth,
  Bandwidth: size,
  ReadRequestBuffer: size,
  WriteRequestBuffer: size,
  SparsitySupport: z.boolean(),
  OptimizedMapping: z.boolean(),
  BlockSize: size,
  RandomNumberGeneratorSeed: z.int().nonnegative(),
});

const schema = z.strictObject({
  config: pathOption,
  topology: pathOption,
  kind: z.enum(['conv', 'gemm']).default('conv'),
  layout: pathOption.optional(),
  set: settings.partial().default({}),
});

type Options = z.infer<typeof schema>;

function refuse(reason: string): never {
  throw new StageFailure('invalid-request', reason);
}

function configuration(text: string, path: string, { set, layout }: Options): string {
  const { sections, strays } = readIni(text);
  if (strays.length > 0) refuse(`${path}:${strays[0]}: expected [section] or a new "name: value"`);
  const find = (name: string): { section: Map<string, string>; key: string } | undefined =>
    [...sections.values()]
      .flatMap((section) => [...section.keys()].map((key) => ({ section, key })))
      .find(({ key }) => key.toLowerCase() === name.toLowerCase());
  const valueOf = (name: string): string => {
    const found = find(name);
    return found?.section.get(found.key) ?? '';
  };

  sections.set('general', new Map([['run_name', RUN]]));
  for (const [name, value] of Object.entries(set)) {
    const { section, key } = find(name) ?? refuse(`set: ${path} has no ${name}`);
    section.set(key, String(value));
  }
  // With a wrong value for either, SCALE-Sim carries on with its own defaults.
  for (const [name, { options }] of [
    ['Dataflow', dataflow],
    ['InterfaceBandwidth', interfaceBandwidth],
  ] as const) {
    if (!options.some((option) => option === valueOf(name))) {
      refuse(`${path}: ${name} must be one of ${options.join(', ')}, not "${valueOf(name)}"`);
    }
  }
  if (set.Bandwidth !== undefined && valueOf('InterfaceBandwidth') !== 'USER') {
    refuse('set: SCALE-Sim ignores Bandwidth unless InterfaceBandwidth is USER');
  }
  if (!layout && ['IfmapCustomLayout', 'FilterCustomLayout'].some((name) => /^(true|yes|on|1)$/i.test(valueOf(name)))) {
    refuse(`${path} asks for a custom layout: give \`layout\``);
  }
  const lines = [...sections].flatMap(([name, section]) => [
    `[${name}]`,
    ...[...section].map((pair) => pair.join(': ')),
  ]);
  return `${lines.join('\n')}\n`;
}

/** SCALE-Sim drops the first row and the last cell of every row, whatever they hold. */
function layers(text: string, path: string, kind: Options['kind']): string {
  let rows: string[][];
  try {
    rows = parse(text, {
      bom: true,
      record_delimiter: ['\r\n', '\n', '\r'],
      trim: true,
      relax_column_count: true,
      relax_quotes: true,
      skip_records_with_empty_values: true,
    });
  } catch (error) {
    refuse(`${path}: ${(error as Error).message}`);
  }
  const numbers = kind === 'conv' ? 7 : 3;
  const shape = new RegExp(`^(0*[1-9]\\d*,){${numbers}}(\\d+:\\d+,)?$`);
  if (!rows[0]?.some((cell) => /^\s*\d+\s*$/.test(cell))) rows.shift();
  if (rows.length === 0) refuse(`${path} has no layer in comma-separated columns`);
  const lines = rows.map(([name = '', ...cells]) => {
    const values = `${cells
      .map((cell) => cell.trim())
      .join(',')
      .replace(/,*$/, '')},`;
    if (cells.some((cell) => cell.includes(',')) || !shape.test(values)) {
      refuse(
        `${path}: with \`kind: ${kind}\`, layer "${name}" needs ${numbers} whole numbers between commas, and at most a sparsity such as 2:4`,
      );
    }
    return `${name.trim().replace(/[^\w.-]/g, '_')},${values}\n`;
  });
  return `Layer,\n${lines.join('')}`;
}

function total(rows: readonly Row[], path: string, ...columns: string[]): Exact {
  const values = rows.flatMap((row) => columns.map((column) => toFraction(numberIn(row, column, path))));
  return toNearest(values.reduce((sum, value) => sum.add(value)));
}

function readReports(returned: Returned, compute: string, access: string | undefined): Reading {
  const rows = readPaddedCsv(returned, compute);
  const cycles = total(rows, compute, 'Total Cycles');
  if (cycles <= 0) throw new StageFailure('tool-failure', `${compute} has ${cycles} cycles`);
  const busy = rows.map(
    (row) => Number(total([row], compute, 'Total Cycles')) * Number(total([row], compute, 'Overall Util %')),
  );
  const prefetch = 'Total Cycles (incl. prefetch)';
  const metrics: Record<string, Exact | undefined> = {
    cycles,
    cycles_with_prefetch: rows[0]?.[prefetch] === undefined ? undefined : total(rows, compute, prefetch),
    stall_cycles: total(rows, compute, 'Stall Cycles'),
    utilization: busy.reduce((sum, value) => sum + value) / Number(cycles),
  };
  if (access !== undefined) {
    const accesses = readPaddedCsv(returned, access);
    if (accesses.length !== rows.length) {
      throw new StageFailure('incomplete', `${compute} has ${rows.length} layers and ${access} has ${accesses.length}`);
    }
    for (const memory of ['SRAM', 'DRAM']) {
      metrics[`${memory.toLowerCase()}_reads`] = total(
        accesses,
        access,
        `${memory} IFMAP Reads`,
        `${memory} Filter Reads`,
      );
      metrics[`${memory.toLowerCase()}_writes`] = total(accesses, access, `${memory} OFMAP Writes`);
    }
  }
  return { metrics, warnings: unrecognisedWarnings(returned.log, /^WARNING|\wWarning: /) };
}

/** SCALE-Sim prints most of its errors and then exits with 0, or carries on. */
function checkLog({ log }: Returned): void {
  const error = firstError(log, /^ERROR|^WARNING: Invalid/);
  if (error) throw new StageFailure('tool-failure', `SCALE-Sim: ${error}`);
}

export default defineTool({
  name: 'scalesim',
  options: schema,

  metrics(options) {
    const accesses = { unit: 'words', better: 'lower', optional: !options } as const;
    return {
      cycles: { unit: 'cycles', better: 'lower' },
      cycles_with_prefetch: { unit: 'cycles', better: 'lower', optional: true },
      stall_cycles: { unit: 'cycles', better: 'lower' },
      utilization: { unit: '%', better: 'higher' },
      sram_reads: accesses,
      sram_writes: accesses,
      dram_reads: accesses,
      dram_writes: accesses,
    };
  },

  translate(options, { files }) {
    const { config, topology, layout, kind } = options;
    return {
      command: ['python3', DRIVER, CONFIG, TOPOLOGY, layout ? oneFile(files, layout, 'layout') : LAYOUT, kind],
      files: {
        [DRIVER]: DRIVER_TEXT,
        [CONFIG]: configuration(files.text(config), files.place(config), options),
        [TOPOLOGY]: layers(files.text(topology), files.place(topology), kind),
        ...(layout ? {} : { [LAYOUT]: 'Layer,\n' }),
      },
      reports: [`${RUN}/*.csv`],
    };
  },

  parse(returned) {
    const missing = firstError(returned.log, /^ModuleNotFoundError/);
    if (missing) throw new StageFailure('setup-failure', missing);
    checkLog(returned);
    if (returned.exitCode !== 0) throw new StageFailure('tool-failure', `SCALE-Sim: ${lastLine(returned.log)}`);
    return readReports(returned, `${RUN}/${COMPUTE}`, `${RUN}/${ACCESS}`);
  },

  parseFiles(returned, paths) {
    checkLog(returned);
    const [computes = [], accesses = []] = [COMPUTE, ACCESS].map((name) => paths.filter((path) => path.endsWith(name)));
    if (computes[0] === undefined || computes.length > 1 || accesses.length > 1) {
      throw new StageFailure(
        'parser-failure',
        `SCALE-Sim's parser reads the ${COMPUTE} of one run: name it in \`files\``,
      );
    }
    return readReports(returned, computes[0], accesses[0]);
  },
});
