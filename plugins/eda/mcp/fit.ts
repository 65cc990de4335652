/** The most bytes of JSON in a reply, unless the caller asks for more. */
export const REPLY_BYTES = 4000;

const SHORTEST_CUT = 40;

type Holder = Record<string, unknown>;

export const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value) ?? '');

/** Cuts text to a length, but never inside a character. */
export function head(text: string, length: number): string {
  return text.slice(0, length).replace(/\p{Cs}$/u, '');
}

/** The page with the most items that fits, and one item at least. */
export function largestPage<Page>(count: number, most: number, build: (count: number) => Page): Page {
  let [fits, tooMany] = [Math.min(count, 1), count + 1];
  while (tooMany - fits > 1) {
    const middle = (fits + tooMany) >> 1;
    if (bytesOf(build(middle)) <= most) fits = middle;
    else tooMany = middle;
  }
  return build(fits);
}

/** Cuts the bulkiest lists, maps and texts until the reply fits. `omitted` says how much of which is missing. */
export function fit(reply: object, most: number): Holder {
  const fitted = JSON.parse(JSON.stringify(reply)) as Holder;
  const omitted: Record<string, number> = {};
  const whole = (): Holder => (Object.keys(omitted).length > 0 ? { ...fitted, omitted } : fitted);
  while (bytesOf(whole()) > most) {
    const key = bulkiest(fitted);
    if (key === undefined) break;
    cut(fitted, key, key, omitted);
  }
  return whole();
}

function isCuttable(value: unknown): boolean {
  if (typeof value === 'string') return value.length > SHORTEST_CUT;
  return typeof value === 'object' && Object.keys(value ?? {}).length > 0;
}

function bulkiest(holder: Holder): string | undefined {
  const sizes = Object.entries(holder).flatMap(([key, value]) =>
    isCuttable(value) ? [{ key, size: bytesOf(value) }] : [],
  );
  return sizes.sort((a, b) => b.size - a.size)[0]?.key;
}

function cut(holder: Holder, key: string, path: string, omitted: Record<string, number>): void {
  const value = holder[key] as Holder | string;
  const inner = typeof value === 'string' ? undefined : bulkiest(value);
  if (inner !== undefined && bytesOf((value as Holder)[inner]) * 3 > bytesOf(value))
    return cut(value as Holder, inner, `${path}.${head(inner, SHORTEST_CUT)}`, omitted);
  const count = (of: unknown): number => (typeof of === 'string' ? of.length : Object.keys(of as Holder).length);
  const kept = Math.floor(count(value) * 0.75);
  if (typeof value === 'string') holder[key] = head(value, kept);
  else
    holder[key] = Array.isArray(value)
      ? value.slice(0, kept)
      : Object.fromEntries(Object.entries(value).slice(0, kept));
  omitted[path] = (omitted[path] ?? 0) + count(value) - count(holder[key]);
}
