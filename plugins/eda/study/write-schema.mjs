import { writeFileSync } from 'node:fs';
import { studyJsonSchema } from '../../../dist/plugins/eda/study/json-schema.js';

writeFileSync('dist/study.schema.json', JSON.stringify(await studyJsonSchema()));
