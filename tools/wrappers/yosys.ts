import { defineTool, type Invocation, type Metrics, type Reading } from '../tool.js';
import { parseEquiv, translateEquiv, type EquivFacts } from '../yosys/equiv.js';
import { parseIce40, translateIce40, type Ice40Facts } from '../yosys/ice40.js';
import { yosysOptions, type Mode, type YosysOptions } from '../yosys/options.js';
import { parseProve, translateProve, type ProveFacts } from '../yosys/prove.js';
import { parseSynth, translateSynth, type SynthFacts } from '../yosys/synth.js';

type Facts = SynthFacts | Ice40Facts | ProveFacts | EquivFacts;

const cells = { better: 'lower', standard: 'design__instance__count' } as const;
const METRICS: Record<Mode, Metrics> = {
  synth: {
    area: { unit: 'um2', better: 'lower', standard: 'design__instance__area' },
    cells,
    flip_flops: { better: 'lower' },
  },
  ice40: { cells, luts: { better: 'lower' }, flip_flops: { better: 'lower' }, rams: { better: 'lower' } },
  prove: { assertions: { better: 'higher' } },
  equiv: {},
};
const TRANSLATE = { synth: translateSynth, ice40: translateIce40, prove: translateProve, equiv: translateEquiv };

export default defineTool<YosysOptions, Facts>({
  name: 'yosys',
  options: yosysOptions,
  image: 'embedded',
  inheritsViews: true,
  metrics: (options) => METRICS[options?.mode ?? 'synth'],
  translate: (options, context): Invocation<Facts> => TRANSLATE[options.mode](options, context),
  parse(returned, facts): Reading {
    switch (facts.mode) {
      case 'synth':
        return parseSynth(returned, facts);
      case 'ice40':
        return parseIce40(returned, facts);
      case 'prove':
        return parseProve(returned, facts);
      case 'equiv':
        return parseEquiv(returned, facts);
    }
  },
});
