import { dirname, join, relative } from 'node:path';
import type { CreateNodes, CreateNodesResult, PreTasksExecution } from '@nx/devkit';
import { siteSchema, type SiteOptions } from '../harness/site.js';
import { findStudies, outline, STUDY_FILE } from '../library/studies.js';
import { projectsOf } from './projects.js';

export const name = 'nx-eda';

/** Nx keeps this flag to itself, but passes on to tasks what this hook puts in the environment. */
export const preTasksExecution: PreTasksExecution = (_options, { argv }) => {
  const skips = argv.some(
    (word, index) => /^--(skip|disable)(-remote-cache|RemoteCache)(=true)?$/.test(word) && argv[index + 1] !== 'false',
  );
  if (skips) process.env.NX_SKIP_REMOTE_CACHE = 'true';
};

/** Makes each study a project. A broken file or option must not break the graph: its own targets report it. */
export const createNodes: CreateNodes<SiteOptions> = [
  `**/${STUDY_FILE}`,
  async (files, options, { workspaceRoot }) => {
    const { studies } = siteSchema.shape;
    const found = new Set(
      findStudies(workspaceRoot, studies.safeParse(options?.studies).data ?? studies.parse(undefined)),
    );
    const paths = files.map((file) => join(workspaceRoot, file)).filter((path) => found.has(path));
    const outlines = paths.map((path) => ({ path, ...outline(path) }));
    const taken = new Set(outlines.map((study) => study.name));
    const results: Array<readonly [string, CreateNodesResult]> = [];
    for (const study of outlines) {
      const isTwin = outlines.find((other) => other.name === study.name) !== study;
      const project = isTwin ? relative(workspaceRoot, dirname(study.path)).replaceAll('/', '.') : study.name;
      const projects = await projectsOf({ ...study, name: project }, workspaceRoot, taken, isTwin);
      results.push([relative(workspaceRoot, study.path), { projects }]);
    }
    return results;
  },
];
