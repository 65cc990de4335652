import { CholeskyDecomposition, Matrix } from 'ml-matrix';

export interface Feature {
  name: string;
  /** Its values are labels, which are equal or not. Otherwise they lie between 0 and 1. */
  isLabel: boolean;
}

export interface Belief {
  mean: number;
  deviation: number;
}

type Rows = ReadonlyArray<readonly number[]>;

/** The logarithm of each setting has a normal prior. */
const PRIORS = { trend: 0, noise: -5, length: 0.3 };
const PRIOR_DEVIATION = 1.5;
const LEAST_NOISE = 1e-6;
const MOST_FOR_TUNING = 80;
const RETUNE_AT_GROWTH = 1.15;
const STEPS = [1, 0.4];

/** A Gaussian process: a linear trend, plus a Matérn kernel with a length for each feature. */
export class Surrogate {
  /** Logarithms, by `trend`, `noise` or `length:FEATURE`. Each tuning starts from the last. */
  private readonly settings = new Map<string, number>();
  private tunedAt = 0;

  /** What the observations suggest for the `wanted` rows. `seen` counts all observations, of which these may be some. */
  predict(features: readonly Feature[], rows: Rows, values: readonly number[], wanted: Rows, seen: number): Belief[] {
    const centre = values.reduce((sum, value) => sum + value, 0) / values.length;
    const centred = values.map((value) => value - centre);
    if (values.every((value) => value === values[0])) return wanted.map(() => ({ mean: values[0]!, deviation: 0 }));
    if (seen >= this.tunedAt * RETUNE_AT_GROWTH) {
      this.tune(features, rows.slice(-MOST_FOR_TUNING), centred.slice(-MOST_FOR_TUNING));
      this.tunedAt = seen;
    }
    const { kernel, noise, factor, weights, scale } = this.fit(features, rows, centred);
    const cross = new Matrix(wanted.map((row) => rows.map((other) => kernel(row, other))));
    const means = cross.mmul(weights);
    const explained = cross
      .mmul(factor.solve(Matrix.eye(rows.length)))
      .mul(cross)
      .sum('row');
    return wanted.map((row, index) => ({
      mean: centre + means.get(index, 0),
      deviation: Math.sqrt(scale * Math.max(0, kernel(row, row) + noise - explained[index]!)),
    }));
  }

  private setting(name: string): number {
    return this.settings.get(name) ?? priorOf(name);
  }

  private fit(features: readonly Feature[], rows: Rows, values: readonly number[]): Fit {
    const closeness = features.map(({ name }) => Math.exp(-2 * this.setting(`length:${name}`)));
    const trend = Math.exp(this.setting('trend'));
    const noise = Math.exp(this.setting('noise')) + LEAST_NOISE * (1 + trend);
    const kernel: Fit['kernel'] = (left, right) => {
      let [squared, product] = [0, 1];
      for (let index = 0; index < left.length; index++) {
        const a = left[index]!;
        const b = right[index]!;
        const { isLabel } = features[index]!;
        squared += closeness[index]! * (isLabel ? Number(a !== b) : (a - b) ** 2);
        product += isLabel ? Number(a === b) / 2 : (a - 0.5) * (b - 0.5);
      }
      const distance = Math.sqrt(5 * squared);
      return (1 + distance + distance ** 2 / 3) * Math.exp(-distance) + trend * product;
    };
    const covariance = new Matrix(rows.length, rows.length);
    for (const [row, left] of rows.entries()) {
      for (let column = 0; column <= row; column++) {
        const value = kernel(left, rows[column]!) + (row === column ? noise : 0);
        covariance.set(row, column, value).set(column, row, value);
      }
    }
    const factor = new CholeskyDecomposition(covariance);
    const observed = Matrix.columnVector([...values]);
    const weights = factor.solve(observed);
    return { kernel, noise, factor, weights, scale: observed.dot(weights) / rows.length };
  }

  /** Moves each setting in turn to where the observations are likelier. */
  private tune(features: readonly Feature[], rows: Rows, values: readonly number[]): void {
    const names = ['trend', 'noise', ...features.map(({ name }) => `length:${name}`)];
    const surprise = (): number => {
      const { factor, scale } = this.fit(features, rows, values);
      const spread = factor.lowerTriangularMatrix.diag().reduce((sum, value) => sum + Math.log(value), 0);
      const prior = names.reduce((sum, name) => sum + ((this.setting(name) - priorOf(name)) / PRIOR_DEVIATION) ** 2, 0);
      return spread + (rows.length * Math.log(scale) + prior) / 2;
    };
    let least = surprise();
    for (const step of STEPS) {
      for (const name of names) {
        const start = this.setting(name);
        const improved = [step, -step].some((change) => {
          this.settings.set(name, start + change);
          const before = least;
          return (least = Math.min(least, surprise())) < before;
        });
        if (!improved) this.settings.set(name, start);
      }
    }
  }
}

interface Fit {
  kernel(left: readonly number[], right: readonly number[]): number;
  noise: number;
  factor: CholeskyDecomposition;
  weights: Matrix;
  /** The likeliest variance by which the kernel is multiplied. */
  scale: number;
}

function priorOf(name: string): number {
  return name === 'trend' || name === 'noise' ? PRIORS[name] : PRIORS.length;
}
