import { isScalar, isSeq, parseDocument, visit, type Document } from 'yaml';
import { z } from 'zod';
import { readNumber, toFraction, toNearest, type Exact } from '../formats/units.js';
import { listOf, pathOption, scalar, scalarText, type PathOption } from '../options.js';
import { firstError, lastLine, unrecognisedWarnings } from '../shared/log.js';
import { logText } from '../shared/script.js';
import { defineTool, StageFailure, type Files, type Reading } from '../tool.js';

const CONFIG = 'nx-eda-ramulator.yaml';

const schema = z.strictObject({
  config: pathOption,
  traces: listOf(pathOption).optional(),
  set: z.record(z.string(), scalar).default({}),
});

function refuse(reason: string): never {
  throw new StageFailure('invalid-request', reason);
}

function readConfig(text: string, path: string): Document {
  // Ramulator converts values itself, so all of them stay text.
  const document = parseDocument(text, { schema: 'failsafe' });
  const [error] = document.errors;
  if (error) refuse(`${path}: ${error.message.split('\n')[0]}`);
  visit(document, {
    Node(_, node) {
      if (node.tag === '!include') refuse(`${path} uses !include: put the included text in its place`);
    },
  });
  return document;
}

/** Declares the traces, and points the configuration at the places where Ramulator will find them. */
function placeTraces(document: Document, traces: PathOption[] | undefined, files: Files): void {
  const fields = ['path', 'traces', 'no_wait_traces'].filter((field) => document.hasIn(['Frontend', field]));
  if (traces && fields.length === 0)
    refuse('traces: the Frontend of the configuration has neither `path` nor `traces`');
  for (const [index, field] of fields.entries()) {
    const node = document.getIn(['Frontend', field]);
    const written = isSeq(node) ? node.items.map(String) : [String(node)];
    const paths = (traces && index === 0 ? traces : written).flatMap((source) => files.add(source));
    if (field === 'path' && paths.length !== 1) refuse(`this Frontend reads one trace, not ${paths.length}`);
    document.setIn(['Frontend', field], document.createNode(field === 'path' ? paths[0] : paths));
  }
}

function readStatistics(log: string): Reading {
  const error = firstError(log, /\[(error|critical)\]|^\s*what\(\):/);
  if (error) throw new StageFailure('tool-failure', `Ramulator: ${error}`);
  /** A statistic of each channel or core. The output repeats its keys, so it is no YAML. */
  const all = (name: string): Exact[] =>
    [...log.matchAll(new RegExp(`^ +${name}(?:_\\d+)?: (\\S+)\\s*$`, 'gm'))].map(([line, text]) => {
      const value = readNumber(text);
      // Some of Ramulator's counters have 32 bits.
      if (value === undefined || value < 0) throw new StageFailure('tool-failure', `Ramulator reports ${line.trim()}`);
      return value;
    });
  const total = (...names: string[]): Exact | undefined => {
    const values = names.flatMap(all).map(toFraction);
    return values.length > 0 ? toNearest(values.reduce((sum, value) => sum.add(value))) : undefined;
  };
  const ratio = (above: Exact | undefined, below: Exact | undefined): Exact | undefined =>
    above !== undefined && below ? toNearest(toFraction(above).div(toFraction(below))) : undefined;

  const [cycles, ...others] = all('memory_system_cycles');
  if (others.length > 0)
    throw new StageFailure('parser-failure', `the log has the statistics of ${others.length + 1} runs`);
  // A controller's statistics end where its scheduler is named.
  if (cycles === undefined || log.lastIndexOf('Scheduler:') <= log.lastIndexOf('Controller:')) {
    throw new StageFailure('incomplete', `Ramulator did not finish its statistics. Its last line: ${lastLine(log)}`);
  }
  const [reads, writes] = [total('total_num_read_requests'), total('total_num_write_requests')];
  if (reads === 0 && writes === 0) throw new StageFailure('incomplete', 'no request reached the memory');
  const cores = all('cycles_recorded_core');
  return {
    metrics: {
      cycles,
      reads,
      writes,
      // `avg_read_latency` also divides by the reads that a full queue turned away, so it falls as the load rises.
      read_latency: ratio(total('read_latency'), reads),
      row_hit_rate: ratio(total('row_hits'), total('row_hits', 'row_misses', 'row_conflicts')),
      core_cycles: cores.length > 0 ? cores.reduce((most, value) => (value > most ? value : most)) : undefined,
    },
    warnings: unrecognisedWarnings(log, /\[warning\]/),
  };
}

export default defineTool({
  name: 'ramulator',
  options: schema,
  metrics: {
    cycles: { unit: 'cycles', better: 'lower' },
    reads: {},
    writes: {},
    read_latency: { unit: 'cycles', better: 'lower', optional: true },
    row_hit_rate: { better: 'higher', optional: true },
    core_cycles: { unit: 'cycles', better: 'lower', optional: true },
  },

  translate({ config, traces, set }, { files }) {
    const path = files.place(config);
    const document = readConfig(files.text(config), path);
    for (const [name, value] of Object.entries(set)) {
      const keys = name.replace(/\[(\d+)\]/g, '.$1').split('.');
      // Ramulator ignores a key that it does not know, so a misspelt one would sweep nothing.
      if (!isScalar(document.getIn(keys, true)))
        refuse(`set: ${path} has no value at ${name}; only values in the file can be set`);
      document.setIn(keys, document.createNode(scalarText(value)));
    }
    placeTraces(document, traces, files);
    return { command: ['ramulator2', '-f', CONFIG], files: { [CONFIG]: document.toString({ lineWidth: 0 }) } };
  },

  parse({ log, exitCode }) {
    if (exitCode === 0) return readStatistics(log);
    throw new StageFailure('tool-failure', `Ramulator exited with ${exitCode}: ${lastLine(log)}`);
  },

  parseFiles(returned, paths) {
    return readStatistics(logText(returned, paths));
  },
});
