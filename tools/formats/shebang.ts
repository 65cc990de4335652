export interface Shebang {
  /** The path after `#!`. */
  interpreter: string;
  /** The program that this interpreter starts in turn: a name after `env`, or the Python of a launcher by pip. */
  program?: string;
}

/** pip writes this where the path of its Python is long or has a space. */
const PIP_LAUNCHER = /^#!\/bin\/sh\n'''exec' (?:"([^"]+)"|'([^']+)'|(\S+))/;

export function shebangOf(text: string): Shebang | undefined {
  const [interpreter, ...words] = /^#![ \t]*(\/.*)/.exec(text)?.[1]?.split(/[ \t]+/) ?? [];
  if (interpreter === undefined) return undefined;
  const program = interpreter.endsWith('/env')
    ? words.find((word) => /^[^-=][^=]*$/.test(word))
    : PIP_LAUNCHER.exec(text)?.slice(1).find(Boolean);
  return { interpreter, program };
}
