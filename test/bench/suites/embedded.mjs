// The same 16 syntheses with the embedded Yosys, and with the one in the conda environment $NATIVE_YOSYS.
import { Eda, exampleFiles } from '../eda.mjs';

const { NATIVE_YOSYS } = process.env;

export const needs = [NATIVE_YOSYS ? `${NATIVE_YOSYS}/bin/yosys` : 'yosys'];

const study = (image) => `parameters: { rows: [1, 2, 3, 4], cols: [1, 2, 3, 4] }
views: { cells: { liberty: lib/teaching.lib } }
stages:
  synth: { tool: yosys, image: ${image}, top: npu, sources: [rtl/npu.f], set: { ROWS: $rows, COLS: $cols }, views: [cells] }
`;

export default async function (table, runs) {
  const site = NATIVE_YOSYS ? { images: { native: { folders: [NATIVE_YOSYS] } } } : {};
  for (const image of [NATIVE_YOSYS ? 'native' : 'path', 'embedded']) {
    const eda = new Eda(study(image), exampleFiles(), site);
    for (let run = 0; run < runs; run++) {
      eda.forget();
      const whole = await eda.screen('nx-eda', 16);
      const records = eda.records();
      const who = `${image} ${records[0].versions.tool}`.slice(0, 38);
      table.add('A synthesis, mean', who, records.reduce((sum, { cost }) => sum + cost.wallMs, 0) / 16_000);
      table.add('All 16, from an empty store', who, whole);
    }
  }
}
