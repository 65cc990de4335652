import { StageFailure } from '../tool.js';

/** Values by METRICS2.1 name, without the prefix of a flow step. They are text: OpenROAD quotes some numbers. */
export type Values = ReadonlyMap<string, string>;

/** The prefixes of OpenROAD-flow-scripts, in the order of the flow. A merged file has them in alphabetical order. */
const STEPS = [
  'synth',
  'floorplan',
  'globalplace',
  'placeopt',
  'detailedplace',
  'cts',
  'globalroute',
  'detailedroute',
  'finish',
];

/** The names in the flow that OpenROAD's own tests use. */
const ALIASES = new Map([
  ['DRT::worst_slack_max', 'timing__setup__ws'],
  ['DRT::worst_slack_min', 'timing__hold__ws'],
  ['DRT::tns_max', 'timing__setup__tns'],
  ['DPL::design_area', 'design__instance__area'],
]);
const REROUTED = /^drt__(?:repair_antennas__iter_\d+__)?/;

function entries(text: string, path: string): Array<[string, unknown]> {
  try {
    // A key is repeated each time that a command runs. The last value describes the result, and JSON.parse keeps it.
    return Object.entries(JSON.parse(text));
  } catch (error) {
    throw new StageFailure('incomplete', `${path} is cut short or is no JSON: ${(error as Error).message}`);
  }
}

/** The values of each flow step, the last step first. Names without a step's prefix count as the last. */
export function readSteps(files: ReadonlyArray<{ path: string; text: string }>): Values[] {
  const steps = new Map([...STEPS, ''].map((step) => [step, new Map<string, string>()]));
  for (const [key, value] of files.flatMap(({ path, text }) => entries(text, path))) {
    const step = STEPS.find((prefix) => key.startsWith(`${prefix}__`));
    const name = step ? key.slice(step.length + 2) : (ALIASES.get(key) ?? key.replace(REROUTED, ''));
    steps.get(step ?? '')?.set(name, String(value));
  }
  return [...steps.values()].toReversed();
}
