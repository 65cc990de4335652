interface Known<Key, Value> {
  has(key: Key): boolean;
  get(key: Key): Value | undefined;
  set(key: Key, value: Value): unknown;
}

/** The map's value for the key, which is made at the first asking. It may be undefined. */
export function cached<Key, Value>(known: Known<Key, Value>, key: Key, make: () => NoInfer<Value>): Value {
  let value = known.get(key);
  if (value === undefined && !known.has(key)) known.set(key, (value = make()));
  return value as Value;
}
