import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readMakefile } from './makefile.js';
import { readShell } from './shell.js';

function read(texts: Record<string, string>, given: Record<string, string> = {}) {
  const files = { text: (path) => texts[path], kind: (path) => (path in texts ? 'file' : undefined) };
  const makefile = readMakefile('Makefile', '.', new Map(Object.entries(given)), files as never);
  return {
    ...makefile,
    programs: [...new Set(makefile.commands.flatMap((line) => readShell(line).programs))].toSorted(),
  };
}

test('finds the programs behind variables, conditionals, includes and $(shell)', () => {
  const Makefile = `DIR := mk
include $(DIR)/tools.mk # the tools
ifdef FAST
SIM = verilator
else
SIM = iverilog
endif
REV := $(shell git rev-parse $(word 1,$(REFS)))
DAY != date
define PACK
gzip $(1)
endef
all: ; zip out
\t$(Q)$(SIM) $(patsubst %.v,%.o,$^) \\
\t  -o $@ && $(SYNTH) -p "$$SCRIPT"
\t-$(CC) $<
\t$(call PACK,x)
`;
  const texts = { Makefile, 'mk/tools.mk': 'Q = @\nSYNTH ?= $(PREFIX)yosys\n' };
  const programs = ['cc', 'date', 'git', 'gzip', 'iverilog', 'verilator', 'yosys', 'zip'];
  expect(read(texts)).toMatchObject({ programs, whole: true });
  expect(read({ ...texts, Makefile: Makefile.replaceAll('\n', '\r\n') }).programs).toEqual(programs);
  expect(read(texts, { PREFIX: 'my-' }).programs).toContain('my-yosys');
});

test("tells make's variables from the shell's", () => {
  const { expanded, named } = read({ Makefile: '# OLD\nall:\n\techo $(A) ${B} $C $(D:.c=.o) $$E $${F}\n' });
  expect([...expanded]).toEqual(['A', 'B', 'C', 'D']);
  expect([named.has('E'), named.has('OLD')]).toEqual([true, false]);
});

test('knows when other makefiles take part', () => {
  expect(read({ Makefile: 'include $(shell cocotb-config --makefiles)/Makefile.sim\n' })).toMatchObject({
    whole: false,
    programs: ['cocotb-config'],
  });
  expect(read({ Makefile: 'all:\n\t$(MAKE) -C sub\n' }).whole).toBe(false);
  expect(read({ Makefile: '-include deps.d\n' }).whole).toBe(true);
});

test('ends on any text, self-reference included', () => {
  const piece = fc.constantFrom(
    'A',
    ' = ',
    '$(A)',
    '$(shell ',
    ')',
    '$',
    '{',
    '\n',
    '\n\t',
    '\\',
    'include Makefile',
    '#',
  );
  const text = fc.array(piece, { maxLength: 40 }).map((pieces) => pieces.join(''));
  fc.assert(
    fc.property(text, (Makefile) => read({ Makefile }).commands.every((line) => line.length > 0)),
    { seed: 1 },
  );
  expect(read({ Makefile: `A = ${'$(A)'.repeat(50)}\nall:\n\tls $(A)\n` }).programs).toEqual(['ls']);
});
