import { Refusal } from '../experiment/refusal.js';
import type { Experiment, ExperimentSpec, WorkOptions } from '../experiment/types.js';
import { createExperiment, openExperiment } from '../library/experiments.js';
import type { WorkspaceOptions } from '../library/workspace.js';

/** The experiments that a server has open. All else is in the store, so a new server carries on from an old one. */
export class Desk {
  private readonly open = new Map<string, Promise<Experiment>>();

  constructor(
    readonly options: WorkspaceOptions & WorkOptions,
    /** The one experiment that callers may use. */
    readonly only?: string,
  ) {}

  async create(study: string, spec: ExperimentSpec): Promise<Experiment> {
    const experiment = await createExperiment(study, spec, this.options);
    this.open.set(experiment.id, Promise.resolve(experiment));
    return experiment;
  }

  async get(id = this.only): Promise<Experiment> {
    if (id === undefined) throw new Refusal('invalid', '"experiment" is missing', 'an id from `create` or `describe`');
    if (this.only !== undefined && id !== this.only)
      throw new Refusal('capability', 'this server has one experiment', `${this.only}, which is the default`);
    const opening = this.open.get(id) ?? openExperiment(id, this.options);
    this.open.set(id, opening);
    return opening.catch((error: unknown) => {
      this.open.delete(id);
      throw error;
    });
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.open.values()].map(async (experiment) => (await experiment).close()));
  }
}
