import { z } from 'zod';
import { numberIn, readPaddedCsv } from '../formats/padded-csv.js';
import { formatExact, readNumber, toFraction, toNearest, type Exact } from '../formats/units.js';
import { pathOption, quantity } from '../options.js';
import { firstError, lastLine } from '../shared/log.js';
import { defineTool, StageFailure, type Reading, type Returned } from '../tool.js';

const CONFIG = 'nx-eda-cacti.cfg';
const REPORT = `${CONFIG}.out`;

// CACTI reads these with scanf into 32 bits, which would cut a fraction or a larger number without a word.
const count = z
  .int()
  .nonnegative()
  .max(2 ** 31 - 1);
const bytes = quantity('B').pipe(
  z
    .int('must be a whole number of bytes')
    .positive()
    .max(2 ** 32 - 1, 'must be below 4GiB'),
);
const device = z.enum(['itrs-hp', 'itrs-lstp', 'itrs-lop']);

const schema = z.strictObject({
  folder: z.string().min(1),
  config: pathOption.optional(),
  size: bytes.optional(),
  block: bytes.optional(),
  associativity: count.optional(),
  banks: count.optional(),
  width: count.optional(),
  technology: quantity('nm').pipe(z.int('must be a whole number of nm').min(22).max(90)).optional(),
  type: z.enum(['cache', 'ram', 'cam', 'main memory']).optional(),
  access: z.enum(['normal', 'sequential', 'fast']).optional(),
  device: device.optional(),
  ports: z
    .strictObject({
      read_write: count.default(0),
      read: count.default(0),
      write: count.default(0),
      search: count.default(0),
    })
    .optional(),
});

type Options = z.infer<typeof schema>;

/** The requested values, by the column in which CACTI reports what it modelled. */
type Facts = Record<string, number | undefined>;

function settings(options: Options): string[] {
  const { size, block, associativity, banks, width, technology, type, access, ports } = options;
  const arrays = ['Data array cell', 'Data array peripheral', 'Tag array cell', 'Tag array peripheral'];
  const values: Array<readonly [string, Exact | string | undefined]> = [
    ['size (bytes)', size],
    ['block size (bytes)', block],
    // CACTI would give a RAM the ways of the cache in the base configuration.
    ['associativity', associativity ?? (type === 'ram' ? 1 : undefined)],
    ['UCA bank count', banks],
    ['output/input bus width', width],
    ['technology (u)', readNumber(technology?.toString(), 'nm', 'um')],
    ['cache type', type],
    ['access mode (normal, sequential, fast) -', access],
    ['read-write port', ports?.read_write],
    ['exclusive read port', ports?.read],
    ['exclusive write port', ports?.write],
    ['search port', ports?.search],
    ...arrays.map((array) => [`${array} type -`, options.device] as const),
  ];
  return values.flatMap(([name, value]) =>
    value === undefined ? [] : [`-${name} ${typeof value === 'string' ? `"${value}"` : formatExact(value)}`],
  );
}

function readReport(returned: Returned, path: string, requested: Facts = {}): Reading {
  const [row = {}, ...others] = readPaddedCsv(returned, path);
  if (others.length > 0) {
    const remedy = 'CACTI appends to this file, so remove it before the run';
    throw new StageFailure('parser-failure', `${path} has the results of ${others.length + 1} runs: ${remedy}`);
  }
  const positive = (column: string): Exact => {
    const value = numberIn(row, column, path);
    if (value <= 0) throw new StageFailure('tool-failure', `CACTI reports "${column}" as ${value}`);
    return value;
  };
  for (const [column, wanted] of Object.entries(requested)) {
    if (wanted !== undefined && positive(column) !== wanted) {
      throw new StageFailure(
        'setup-failure',
        `CACTI modelled another memory: "${column}" is ${row[column]}, not ${wanted}`,
      );
    }
  }
  const perBank = toFraction(positive('Standby leakage per bank(mW)'));
  return {
    metrics: {
      area: positive('Area (mm2)'),
      access_time: positive('Access time (ns)'),
      cycle_time: positive('Random cycle time (ns)'),
      read_energy: positive('Dynamic read energy (nJ)'),
      write_energy: positive('Dynamic write energy (nJ)'),
      search_energy: readNumber(row['Dynamic search energy (nJ)']),
      leakage: toNearest(perBank.mul(toFraction(positive('Number of banks')))),
    },
    version: /^-+ CACTI \(version (\S+)/m.exec(returned.log)?.[1],
  };
}

/** CACTI exits with 0 after it refuses a configuration. */
function refusal({ log, exitCode }: Returned): StageFailure {
  const reason = firstError(log, /\bmust\b|too small|Invalid|ERROR|not support|Assertion/i) ?? lastLine(log);
  return new StageFailure('tool-failure', `CACTI gave no result${exitCode ? ` (exit ${exitCode})` : ''}: ${reason}`);
}

export default defineTool<Options, Facts>({
  name: 'cacti',
  options: schema,
  metrics: {
    area: { unit: 'mm2', better: 'lower' },
    access_time: { unit: 'ns', better: 'lower' },
    cycle_time: { unit: 'ns', better: 'lower' },
    read_energy: { unit: 'nJ', better: 'lower' },
    write_energy: { unit: 'nJ', better: 'lower' },
    search_energy: { unit: 'nJ', better: 'lower', optional: true },
    leakage: { unit: 'mW', better: 'lower' },
  },

  translate(options, { files }) {
    // CACTI opens these relative to the folder in which it starts.
    files.add({ from: `${options.folder}/tech_params`, as: 'tech_params' });
    // It never ends on a file that begins with an empty line.
    const base = files.text(options.config ?? { from: `${options.folder}/cache.cfg`, as: 'nx-eda-base.cfg' }).trim();
    if (/^\s*-Cache model[^"\n]*"NUCA"/m.test(base)) {
      throw new StageFailure(
        'invalid-request',
        'the configuration asks for NUCA, which CACTI leaves out of its report',
      );
    }
    return {
      command: ['cacti', '-infile', CONFIG],
      // The last line for a setting counts.
      files: { [CONFIG]: [base, ...settings(options), ''].join('\n') },
      reports: [REPORT],
      facts: {
        'Capacity (bytes)': options.size,
        'Number of banks': options.banks,
        'Output width (bits)': options.width,
        'Tech node (nm)': options.technology,
        // For a fully associative cache it reports the number of blocks.
        Associativity: options.associativity || undefined,
      },
    };
  },

  parse(returned, facts) {
    if (returned.exitCode !== 0 || !returned.paths.includes(REPORT)) throw refusal(returned);
    return readReport(returned, REPORT, facts);
  },

  parseFiles(returned, [path, ...others]) {
    if (path === undefined || others.length > 0) {
      throw new StageFailure(
        'parser-failure',
        "CACTI's parser reads one report, such as cache.cfg.out: name it in `files`",
      );
    }
    return readReport(returned, path);
  },
});
