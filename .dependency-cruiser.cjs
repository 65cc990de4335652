// From the top down. A layer may import only the layers below it.
const layers = [
  'plugins/eda/(nx|cli)/',
  'plugins/eda/evaluation/',
  'plugins/eda/mcp/',
  'plugins/eda/(index\\.ts|library/)',
  'plugins/eda/report/',
  'plugins/eda/experiment/',
  'plugins/eda/harness/',
  'plugins/eda/backends/',
  'plugins/eda/store/',
  'plugins/eda/study/',
  'tools/',
  'cache/',
];

module.exports = {
  forbidden: [
    ...layers.slice(1).map((layer, index) => ({
      name: 'imports-run-downwards',
      severity: 'error',
      from: { path: `^${layer}` },
      to: { path: `^(${layers.slice(0, index + 1).join('|')})` },
    })),
    {
      name: 'no-cycles',
      severity: 'error',
      from: {},
      to: { circular: true, viaOnly: { dependencyTypesNot: ['type-only'] } },
    },
  ],
  options: {
    tsPreCompilationDeps: true,
    exclude: '(^dist/|\\.test\\.ts$|node_modules)',
  },
};
