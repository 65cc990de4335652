import { spawnSync, type SpawnSyncReturns } from 'node:child_process';
import { relative, resolve } from 'node:path';
import { removeFolder } from '../harness/collect.js';
import { newId } from '../store/store.js';
import type { Dossier } from './dossier.js';
import { Refusal } from './refusal.js';

/** Set inside a git hook, they would point every command at that hook's repository. */
const INHERITED = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX)$/;

/** Runs git in one folder. */
class Git {
  private readonly env: NodeJS.ProcessEnv;

  constructor(
    readonly cwd: string,
    private readonly given: NodeJS.ProcessEnv,
    private readonly own: NodeJS.ProcessEnv = {},
  ) {
    const kept = Object.entries(given).filter(([name]) => !INHERITED.test(name));
    this.env = { ...Object.fromEntries(kept), GIT_LITERAL_PATHSPECS: '1', ...own };
  }

  with(cwd: string, own: NodeJS.ProcessEnv = {}): Git {
    return new Git(cwd, this.given, { ...this.own, ...own });
  }

  spawn([program = '', ...args]: readonly string[], input?: Buffer | string): SpawnSyncReturns<Buffer> {
    return spawnSync(program, args, { cwd: this.cwd, env: this.env, input, maxBuffer: 1 << 30 });
  }

  /** Undefined where git fails. */
  ask(...args: string[]): string | undefined {
    const { status, stdout } = this.spawn(['git', ...args]);
    return status === 0 ? stdout.toString().replace(/\n$/, '') : undefined;
  }

  run(args: readonly string[], input?: Buffer | string): string {
    const ended = this.spawn(['git', ...args], input);
    if (ended.status !== 0) throw failure(`git ${args[0]}`, ended);
    return ended.stdout.toString().replace(/\n$/, '');
  }

  /** For a command with `-z`. */
  list(...args: string[]): string[] {
    return this.run(args).split('\0').filter(Boolean);
  }

  head(branch: string): string | undefined {
    return this.ask('rev-parse', '-q', '--verify', `refs/heads/${branch}^{commit}`);
  }

  /** The work trees in which the branch is checked out. */
  checkouts(branch: string): string[] {
    const trees = this.run(['worktree', 'list', '--porcelain'])
      .split('\n\n')
      .map((text) => text.split('\n'));
    return trees
      .filter(
        (lines) => lines.includes(`branch refs/heads/${branch}`) && !lines.some((line) => line.startsWith('prunable')),
      )
      .map(([first = '']) => first.slice('worktree '.length));
  }

  /**
   * Runs a script while no other committer does. It has a session of its own, so that it comes to its end even if this
   * process is interrupted or killed.
   */
  exclusively(script: string, ...args: string[]): SpawnSyncReturns<Buffer> {
    const lock = this.run(['rev-parse', '--git-common-dir']);
    return this.spawn(['setsid', '--wait', 'flock', '--close', lock, 'sh', '-c', script, 'sh', ...args]);
  }
}

export function failure(what: string, { error, stderr }: SpawnSyncReturns<Buffer>): Refusal {
  const said = error?.message ?? stderr.toString().trim();
  return new Refusal('git', `${what} failed: ${said}`, 'the same call, once that is mended');
}

/** Undefined where there is no commit to start from. `branch` is the one asked for, or the one checked out. */
export function findRepository(
  root: string,
  wanted: string | undefined,
): { top: string; head: string; branch?: string } | undefined {
  const git = new Git(root, process.env);
  const head = git.ask('rev-parse', '-q', '--verify', 'HEAD');
  if (head === undefined) return undefined;
  const branch = (wanted ?? git.ask('symbolic-ref', '-q', 'HEAD'))?.replace(/^refs\/heads\//, '');
  if (
    wanted !== undefined &&
    (/^(-|HEAD$)/.test(wanted) || git.ask('check-ref-format', `refs/heads/${branch}`) === undefined)
  )
    throw new Refusal('invalid', `"${wanted}" cannot be a branch`, 'a name that `git branch` takes');
  return { top: resolve(root, git.run(['rev-parse', '--show-cdup'])), head, branch };
}

export function repositoryOf({ context, surroundings }: Dossier): { git: Git; branch: string } {
  const { head, policy, root, top } = context;
  if (head === undefined || policy.branch === undefined)
    throw new Refusal(
      'git',
      'the experiment did not start from a git commit',
      'an experiment in a repository that has one',
    );
  return { git: new Git(resolve(surroundings.root, relative(root, top)), surroundings.env), branch: policy.branch };
}

/** Gives `use` a private index that holds a commit, with `tree` as its work tree. */
export function withIndex<Result>(
  dossier: Dossier,
  commit: string,
  tree: string | undefined,
  use: (git: Git) => Result,
): Result {
  const { git } = repositoryOf(dossier);
  const index = dossier.folder(`draft-${newId()}`);
  // A sparse checkout or a file monitor of the user's says nothing about these files.
  const settings = ['core.sparseCheckout', 'core.fsmonitor', 'core.splitIndex', 'core.ignoreStat'];
  const own = git.with(tree ?? git.cwd, {
    GIT_DIR: git.run(['rev-parse', '--absolute-git-dir']),
    GIT_WORK_TREE: tree ?? git.cwd,
    GIT_INDEX_FILE: index,
    GIT_CONFIG_PARAMETERS: [...settings.map((name) => `'${name}=false'`), "'diff.autoRefreshIndex=true'"].join(' '),
  });
  try {
    own.run(['read-tree', commit]);
    return use(own);
  } finally {
    removeFolder(index);
  }
}
