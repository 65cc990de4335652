import { StageFailure, type Reading } from '../tool.js';
import { readNumber, type Exact } from './units.js';

/** 7 series, UltraScale and Versal name their rows differently. Before placement a name may end in `*`. */
const RESOURCES = {
  luts: '(?:Slice|CLB) LUTs',
  flip_flops: '(?:Slice |CLB )?Registers',
  rams: 'Block RAM Tile',
  dsps: 'DSPs|DSP Slices',
};

function readUtilization(text: string, path: string): Reading {
  const blackBoxes = text.split(/^\d+\. Black Boxes\s+-{3,}/m)[1]?.split(/^\d+\. /m)[0];
  if (blackBoxes === undefined) throw new StageFailure('incomplete', `${path} is cut short`);
  const names = Array.from(blackBoxes.matchAll(/^\| (\S+) +\| +\d+ \|/gm), ([, name]) => name);
  if (names.length > 0) {
    throw new StageFailure(
      'setup-failure',
      `the counts leave out the black boxes ${names.join(', ')}: add their sources`,
    );
  }
  const counts = Object.entries(RESOURCES).map(([metric, row]) => {
    const used = readNumber(new RegExp(`^\\| (?:${row})\\*? +\\| +(\\S+) \\|`, 'm').exec(text)?.[1]);
    if (used === undefined) throw new StageFailure('parser-failure', `${path} has no count of ${metric}`);
    return [metric, used];
  });
  return { metrics: Object.fromEntries(counts) };
}

function readTiming(text: string, path: string, routed: boolean): Reading {
  const [, heading, row] = /^\| Design Timing Summary\s[^]*?^ +(WNS\(ns\).*)\s+-[- ]+\r?\n(.*)\r?\n/m.exec(text) ?? [];
  if (heading === undefined || row === undefined) throw new StageFailure('incomplete', `${path} is cut short`);
  const [columns, cells] = [heading.trim().split(/ {2,}/), row.trim().split(/ +/)];
  const value = (column: string): Exact | undefined => readNumber(cells[columns.indexOf(column)]);
  const slack = value('WNS(ns)');
  if (slack === undefined) throw new StageFailure('setup-failure', `the constraints cover no path: WNS is ${cells[0]}`);
  // It is the router that mends hold.
  const holdSlack = routed ? value('WHS(ns)') : undefined;
  const checks = Object.entries({ setup: slack, hold: holdSlack, 'pulse width': value('WPWS(ns)') });
  const violations = checks.flatMap(([check, time]) => (time && time < 0 ? [`${check} slack is ${time} ns`] : []));
  const unclocked = text.matchAll(/There (?:are|is) ([1-9]\d*) register\/latch pins? with no clock/g);
  const pins = [...unclocked].reduce((sum, [, count]) => sum + Number(count), 0);
  if (pins > 0) violations.push(`${pins} register pins have no clock, so their paths are not timed`);
  return { metrics: { slack, tns: value('TNS(ns)'), hold_slack: holdSlack }, violations };
}

function readRouteStatus(text: string, path: string): Reading {
  const count = (what: string): number => Number(new RegExp(`# of ${what}\\.* *: *(\\d+)`).exec(text)?.[1]);
  const [errors, open] = [count('nets with routing errors'), count('routable nets') - count('fully routed nets')];
  if (Number.isNaN(errors)) throw new StageFailure('incomplete', `${path} is cut short`);
  if (errors > 0) return { violations: [`${errors} nets have routing errors`] };
  return { violations: open > 0 ? [`${open} nets are not fully routed`] : [] };
}

/** A report of `report_utilization`, `report_timing_summary` or `report_route_status`. Undefined for any other text. */
export function readVivadoReport(
  text: string,
  path: string,
  routed: boolean,
): (Reading & { kind: string }) | undefined {
  const version = /^\| Tool Version *: Vivado v\.(\S+)/m.exec(text)?.[1];
  if (/^Utilization Design Information/m.test(text))
    return { ...readUtilization(text, path), version, kind: 'utilization' };
  if (/^Timing Summary Report/m.test(text)) return { ...readTiming(text, path, routed), version, kind: 'timing' };
  if (/^Design Route Status/m.test(text)) return { ...readRouteStatus(text, path), kind: 'route status' };
  return undefined;
}
