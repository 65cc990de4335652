import { z } from 'zod';
import { builtInTools } from '../../../tools/registry.js';
import { UserError } from './errors.js';
import { commonShape, fixedShape, formulaShape, structureShape, studySchema } from './schema.js';
import { loadTool } from './tools.js';

type Schema = z.core.JSONSchema.JSONSchema;

/** With `expanded`, a `$name` may stand for any value. */
function toJson(schema: z.ZodType, expanded = false): Schema {
  const { $schema: _, ...json } = z.toJSONSchema(schema, {
    target: 'draft-7',
    io: 'input',
    unrepresentable: 'any',
    override({ zodSchema, jsonSchema, path }) {
      const { type } = zodSchema._zod.def;
      if (type === 'bigint') jsonSchema.type = 'integer';
      if (!expanded || path.length === 0 || !['number', 'boolean', 'enum', 'literal', 'string'].includes(type)) return;
      if (type === 'string' && !jsonSchema.pattern) return;
      const { description, ...own } = jsonSchema;
      for (const key of Object.keys(own)) delete jsonSchema[key];
      Object.assign(jsonSchema, { description, anyOf: [own, { type: 'string', pattern: '\\$' }] });
    },
  });
  return json;
}

/** A wrapper's options may be one of several shapes, each with its own keys. */
function propertiesOf(schema: Schema): Record<string, unknown> {
  const branches = [...(schema.anyOf ?? []), ...(schema.oneOf ?? [])];
  const merged: Record<string, unknown[]> = {};
  for (const properties of [schema.properties ?? {}, ...branches.map(propertiesOf)]) {
    for (const [name, property] of Object.entries(properties)) (merged[name] ??= []).push(property);
  }
  return Object.fromEntries(
    Object.entries(merged).map(([name, anyOf]) => [name, anyOf.length === 1 ? anyOf[0] : { anyOf }]),
  );
}

/** The study file's JSON Schema, for editors. */
export async function studyJsonSchema(): Promise<object> {
  const structure = toJson(z.object(structureShape));
  const general = {
    ...propertiesOf(toJson(z.object(fixedShape))),
    ...propertiesOf(toJson(z.object(commonShape), true)),
  };
  const allowed = (names: object): object => Object.fromEntries(Object.keys(names).map((name) => [name, true]));
  const forTool = (tool: string, own: object, shared: object): object => ({
    if: { properties: { tool: { const: tool } } },
    // oxlint-disable-next-line unicorn/no-thenable -- a keyword of JSON Schema
    then: { properties: { ...allowed(structureShape), ...allowed(shared), ...own }, additionalProperties: false },
  });
  const cases = [
    {
      ...forTool('formula', propertiesOf(toJson(z.object(formulaShape))), {}),
      else: { properties: general },
    } as object,
  ];
  for (const name of builtInTools()) {
    const { tool } = await loadTool(name, '', '', (message) => new UserError(message));
    cases.push(forTool(name, propertiesOf(toJson(tool.options, true)), general));
  }
  const study = toJson(studySchema);
  const tool = { ...(structure.properties?.tool as object), examples: ['formula', ...builtInTools()] };
  const stage = { ...structure, properties: { ...structure.properties, tool }, allOf: cases };
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'nx-eda study',
    ...study,
    properties: {
      ...study.properties,
      stages: { ...(study.properties?.stages as object), additionalProperties: stage },
    },
  };
}
