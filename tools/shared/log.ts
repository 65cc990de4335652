const MOST_WARNINGS = 20;
const LONGEST_LINE = 400;

function shorten(line: string): string {
  const trimmed = line.trim();
  return trimmed.length > LONGEST_LINE ? `${trimmed.slice(0, LONGEST_LINE)}…` : trimmed;
}

/** The distinct lines that match, in order. No pattern in this file may have the `g` flag. */
export function matchingLines(log: string, pattern: RegExp): string[] {
  return [...new Set(log.split('\n').flatMap((line) => (pattern.test(line) ? [shorten(line)] : [])))];
}

/** The lines that match `warning` and none of `known`. The log has the rest of a long list. */
export function unrecognisedWarnings(log: string, warning: RegExp, known: readonly RegExp[] = []): string[] {
  const lines = matchingLines(log, warning).filter((line) => !known.some((pattern) => pattern.test(line)));
  const more = lines.length - MOST_WARNINGS;
  return more > 0 ? [...lines.slice(0, MOST_WARNINGS), `… and ${more} more in the log`] : lines;
}

/** The first line that reports an error: later ones usually follow from it. */
export function firstError(log: string, error = /\berror\b/i): string | undefined {
  const line = log.split('\n').find((candidate) => error.test(candidate));
  return line && shorten(line);
}

/** What a tool said last, for a failure without an error line. */
export function lastLine(log: string): string {
  const trimmed = log.trimEnd();
  return shorten(trimmed.slice(trimmed.lastIndexOf('\n') + 1));
}
