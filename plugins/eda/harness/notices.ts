import { isReturn } from '../store/record.js';
import type { Stage } from '../study/stage.js';
import type { Answer } from './answer.js';
import type { Session } from './session.js';
import type { Prepared } from './prepared.js';

const SCRIPT = /\.(py|pl|tcl|sh|[cm]?js|c|cc|cpp)$/;
const LARGEST_SCRIPT_BYTES = 256 << 10;
/** How Python, C, Perl, Tcl, JavaScript and a shell's `${name:-default}` read a variable. */
const READS_VARIABLE =
  /(?:\benviron(?:\.get)?[[(]|\bgetenv\(|\$ENV\{|\benv\(|\bprocess\.env[.[])\s*['"]?(\w+)|\$\{(\w+):?[-=]/g;

/** What a complete return can hide, and a run should say. */
export class Notices {
  private readonly inspected = new Set<Stage>();
  private readonly unpassed: string[] = [];
  private readonly warned = new Map<string, { rank: string; text: string }>();

  constructor(private readonly session: Session) {}

  add(prepared: Prepared, { outcome, warning, attempt }: Answer): void {
    const { stage, key } = prepared;
    if (this.inspected.size < this.inspected.add(stage).size) this.findUnpassed(prepared);
    // The same example in every run, whichever request ends first.
    if (warning === undefined || !isReturn(outcome) || key >= (this.warned.get(stage.name)?.rank ?? 'g')) return;
    const text = `${stage.name} printed warnings that no parser knows, such as "${warning}". See \`nx-eda explain ${attempt}\`.`;
    this.warned.set(stage.name, { rank: key, text });
  }

  warnings(): string[] {
    return [...this.unpassed, ...[...this.warned.values()].map(({ text }) => text)].sort();
  }

  /** A script with a default for a variable that it is not given runs one design for the whole sweep. */
  private findUnpassed({ stage, inputs, request }: Prepared): void {
    const { snapshot, study } = this.session;
    for (const [path, { host, live }] of inputs) {
      if (host === undefined || live || !SCRIPT.test(path) || snapshot.entry(host).size > LARGEST_SCRIPT_BYTES)
        continue;
      const text = snapshot.content(host)?.toString() ?? '';
      for (const name of new Set([...text.matchAll(READS_VARIABLE)].map((match) => match[1] ?? match[2] ?? ''))) {
        if (Object.hasOwn(request.env, name) || !(study.points.parameters.has(name) || stage.axes.has(name))) continue;
        this.unpassed.push(
          `${path} reads the variable ${name}, which ${stage.name} does not get. List it in \`params\`.`,
        );
      }
    }
  }
}
