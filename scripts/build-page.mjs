import { readFileSync } from 'node:fs';
import { build } from 'rolldown';

const notices = ['echarts/NOTICE', 'echarts/licenses/LICENSE-d3', 'zrender/LICENSE', 'preact/LICENSE'].map(
  (path) => `${path}\n${readFileSync(`node_modules/${path}`, 'utf8')}`,
);

// The script that every report.html carries inside it.
await build({
  input: 'plugins/eda/report/page/main.tsx',
  tsconfig: 'plugins/eda/report/page/tsconfig.json',
  moduleTypes: { '.css': 'text' },
  transform: { define: { 'process.env.NODE_ENV': '"production"' } },
  output: {
    file: 'dist/report-page.js',
    format: 'iife',
    minify: true,
    comments: false,
    postBanner: `/*\nnx-eda and Apache ECharts are under the Apache License 2.0.\n\n${notices.join('\n')}*/`,
  },
});
