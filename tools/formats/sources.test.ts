import { posix } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readSources } from './sources.js';
import { verilogLiteral, wholeNumber } from './verilog-literal.js';

/** Resolves sources among files in memory. `declared` is what a tool would see. */
function read(tree, options, { variables = {}, needs = [], dataLater = false } = {}) {
  const declared = new Set();
  const place = (path) => posix.normalize(path.replace('/outside/', 'placed/')).replace(/\/$/, '');
  const below = (path) => Object.keys(tree).filter((name) => place(path) === '.' || name.startsWith(`${place(path)}/`));
  const files = {
    place,
    kind: (path) => (place(path) in tree ? 'file' : below(path).length > 0 ? 'folder' : undefined),
    list: (path) => below(path).map((name) => posix.basename(name)),
    add(source) {
      declared.add(source.as ? `${source.from} as ${source.as}` : source);
      return [source.as ?? source];
    },
    text(path) {
      declared.add(path);
      return tree[path];
    },
    variable: (name) => variables[name],
  };
  const sources = readSources(options, { files, needs }, { dataLater });
  return { ...sources, declared: [...declared].toSorted() };
}

describe('a file list', () => {
  const tree = { 'rtl/a.v': '', 'rtl/b.v': '', 'rtl/inc/x.vh': '', 'ip/c.v': '', 'ip/ip.f': 'c.v', 'cells.v': '' };
  const list =
    '// top\nb.v  # second\n/* a.v\n*/ -F ../ip/ip.f\n+incdir+inc\n+define+W=8+FAST\n-v cells.v\nrtl/a.v b.v\n';
  const fromList = (text, more = {}, setting = {}) =>
    read({ ...tree, 'rtl/all.f': text, ...more }, { sources: ['rtl/all.f'] }, setting);

  test('keeps its order, and takes paths from its own folder or the study', () => {
    expect(fromList(list)).toMatchObject({
      files: ['rtl/b.v', 'ip/c.v', 'rtl/a.v'],
      includeDirs: ['rtl/inc'],
      defines: { FAST: '', W: '8' },
      libraryFiles: ['cells.v'],
      declared: ['cells.v', 'ip/c.v', 'ip/ip.f', 'rtl/a.v', 'rtl/all.f', 'rtl/b.v'],
    });
  });

  test('reads the same with a byte order mark, CRLF and tabs', () => {
    expect(fromList(`\uFEFF${list.replaceAll('\n', '\t\r\n')}`)).toEqual(fromList(list));
  });

  test('expands variables in each spelling', () => {
    const variables = { IP: '/outside/ip', RTL: 'rtl' };
    const { files } = fromList('${IP}/d.v $(RTL)/a.v "$RTL/b.v"', { 'placed/ip/d.v': '' }, { variables });
    expect(files).toEqual(['placed/ip/d.v', 'rtl/a.v', 'rtl/b.v']);
  });

  test('from an upstream stage finds paths written from where that stage ran', () => {
    const generated = { 'gen/out/files.f': 'out/top.v', 'gen/out/top.v': '' };
    const { files } = read(generated, { sources: ['gen/out/files.f'] }, { needs: [{ folder: 'gen' }] });
    expect(files).toEqual(['gen/out/top.v']);
  });

  test.each([
    ['a.v\n--timing', {}, /rtl\/all.f:2: unknown flag --timing/],
    ['/*\n*/ lost.v', {}, /rtl\/all.f:2: there is no file "lost.v"/],
    ['$NOWHERE/a.v', {}, /rtl\/all.f:1: the variable NOWHERE is not set/],
    ['a.v -f', {}, /-f needs a value/],
    ['-f loop.f', { 'rtl/loop.f': '-f all.f' }, /rtl\/all.f -> rtl\/loop.f -> rtl\/all.f/],
    ['a.v', { 'a.v': 'other' }, /"a.v" could be rtl\/a.v or a.v/],
    ['a\0.\0v\0', {}, /save it as UTF-8/],
    ['// nothing', {}, /names no file/],
  ])('with %j is refused', (text, more, message) => {
    expect(() => fromList(text, more)).toThrow(message);
  });

  test('declares only the modules of a library folder that the design reaches', () => {
    const library = { 'y/used.v': 'inner i();', 'y/inner.sv': '', 'y/unused.v': '', 'y/own.v': '' };
    const top = 'module own; endmodule module t; used u(); own o(); /* unused */ endmodule';
    const { libraryModules } = fromList('-y y +libext+.v+.sv a.v', { ...library, 'rtl/a.v': top });
    expect(libraryModules).toEqual(['y/used.v', 'y/inner.sv']);
  });
});

describe('an included file', () => {
  const from = (top, tree, options = {}) => read({ 'rtl/t.v': top, ...tree }, { sources: ['rtl/t.v'], ...options });

  test('is followed through headers and macros, but not in comments or strings', () => {
    const top = '`include "a.vh"\n// `include "no.vh"\n$display("`include \\"no.vh\\"");\n`include `MORE';
    const tree = { 'rtl/a.vh': '`include "b.vh"', 'inc/b.vh': '`define MORE "c.vh"\n`include "b.vh"', 'inc/c.vh': '' };
    const sources = from(top, { ...tree, 'rtl/no.vh': '' }, { includes: ['inc'] });
    expect(sources).toMatchObject({ included: ['rtl/a.vh', 'inc/b.vh', 'inc/c.vh'], includeDirs: ['inc', 'rtl'] });
  });

  test('may be missing only under ifdef', () => {
    expect(from('`ifdef X\n`include "x.vh"\n`endif', {}).included).toEqual([]);
    expect(() => from('`ifdef X\n`endif\n`include "x.vh"', {})).toThrow(/rtl\/t.v:3: cannot find .*x.vh/);
  });

  test('is refused where tools would pick different ones', () => {
    const ambiguous = (other) =>
      from('`include "a.vh"', { 'rtl/a.vh': 'one', 'inc/a.vh': other }, { includes: ['inc'] });
    expect(() => ambiguous('two')).toThrow(/could be inc\/a.vh or rtl\/a.vh/);
    expect(ambiguous('one').included).toEqual(['inc/a.vh']);
  });
});

describe('a $readmem file', () => {
  const tree = { 'a.hex': '', 'b.hex': '', 'c.hex': '', 'rtl/near.hex': '' };
  const from = (top, options = {}, setting = {}) =>
    read({ 'rtl/t.v': top, ...tree }, { sources: ['rtl/t.v'], ...options }, setting);

  test('beside its source is placed where simulators look', () => {
    expect(from('$readmemh("near.hex", m); $display("a.hex");').declared).toEqual([
      'rtl/near.hex as near.hex',
      'rtl/t.v',
    ]);
  });

  test('is found in string parameters, `set` and macros', () => {
    const options = { set: { F: 'b.hex' }, defines: { G: '"c.hex"' } };
    expect(from('parameter F = "a.hex"; $readmemb(F, m);', options).dataFiles).toEqual(['a.hex', 'b.hex', 'c.hex']);
  });

  test('must exist, unless the run is a later stage', () => {
    expect(() => from('\n$readmemh("x.hex", m);')).toThrow(/rtl\/t.v:2: there is no file "x.hex"/);
    expect(from('$readmemh("x.hex", m);', {}, { dataLater: true }).dataFiles).toEqual([]);
    expect(() => from('$readmemh("/data/x.hex", m);')).toThrow(/absolute path/);
  });
});

test('a macro that is false is not defined', () => {
  const sources = read(
    { 'a.f': '+define+SLOW t.v', 't.v': '' },
    { sources: ['a.f'], defines: { SLOW: false, FAST: true } },
  );
  expect(sources.defines).toEqual({ FAST: '1' });
});

describe('a Verilog literal', () => {
  test.each([
    [7, '7'],
    [true, '1'],
    [-5, "32'shfffffffb"],
    [2 ** 31, "64'd2147483648"],
    [1e-7, '0.0000001'],
    ["8'hA5", "8'hA5"],
    ['a"b; é', '"a\\042b; \\303\\251"'],
  ])('of %j is %s', (value, literal) => {
    expect(verilogLiteral(value)).toBe(literal);
  });

  test('keeps any whole number', () => {
    const keeps = (value) => {
      const literal = verilogLiteral(value);
      return (literal.includes("'") ? wholeNumber(literal) : BigInt(literal)) === value;
    };
    fc.assert(fc.property(fc.oneof(fc.bigInt(-(2n ** 33n), 2n ** 33n), fc.bigInt()), keeps), { seed: 1 });
  });
});
