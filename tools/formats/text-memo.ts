const MOST_CHARACTERS = 64 * 1024 * 1024;

/** Reads each distinct text once. It forgets them all when full, since generated files may differ for every candidate. */
export function onceForEachText<Result>(read: (text: string) => Result): (text: string) => Result {
  const results = new Map<string, Result>();
  let characters = 0;
  return (text) => {
    const known = results.get(text);
    if (known !== undefined) return known;
    characters += text.length;
    if (characters > MOST_CHARACTERS) {
      results.clear();
      characters = text.length;
    }
    const result = read(text);
    results.set(text, result);
    return result;
  };
}
