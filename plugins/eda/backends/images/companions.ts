import { machine } from 'node:os';

/** What a tool needs beside its shared libraries. Whatever is not installed is left out. */
export interface Companions {
  /** The name of a program or a shared library, after links. */
  of: RegExp;
  /** Looked for beside the tool, and then on PATH. */
  programs?: readonly string[];
  /** Files and folders: absolute, or relative to the folder that holds the tool's `bin` or `lib`. */
  paths?: readonly string[];
}

/** Debian's folder for this processor. conda-forge has plain `lib`. */
const LIB = `lib/${machine()}-linux-gnu`;

/** A Python that only these tools bring along has its standard library and no installed packages. */
export const COMPANIONS: readonly Companions[] = [
  { of: /^yosys$/, programs: ['yosys-abc', 'berkeley-abc'], paths: ['share/yosys'] },
  { of: /^yosys-(smtbmc|witness)$/, paths: ['share/yosys'] },
  { of: /^sby$/, programs: ['yosys', 'yosys-smtbmc', 'yosys-witness', 'z3'] },
  { of: /^(iverilog|vvp)$/, paths: ['lib/ivl', `${LIB}/ivl`] },
  {
    of: /^verilator$/,
    programs: ['verilator_bin', 'make', 'g++', 'xargs'],
    paths: [
      'share/verilator/include',
      'share/verilator/bin',
      'share/verilator/bin/verilator_includer',
      '/usr/bin/python3',
    ],
  },
  { of: /^verilator_coverage$/, programs: ['verilator_coverage_bin_dbg'] },
  { of: /^nextpnr-/, paths: ['share/nextpnr'] },
  { of: /^ice(pack|time)$/, paths: ['share/icebox', 'share/fpga-icestorm'] },
  { of: /^qflow$/, programs: ['tclsh', 'tcsh'], paths: ['lib/qflow', 'share/qflow'] },
  { of: /^graywolf$/, paths: ['lib/graywolf'] },
  { of: /^qrouter$/, paths: ['lib/qrouter', 'share/qrouter'] },
  { of: /^magic$/, paths: ['lib/magic', `${LIB}/magic`] },
  { of: /^netgen(-lvs)?$/, paths: ['lib/netgen', `${LIB}/netgen`] },
  {
    of: /^libtcl\d/,
    paths: ['share/tcltk', 'lib/tcltk', ...['8', '8.6', '9', '9.0'].flatMap((v) => [`lib/tcl${v}`, `share/tcl${v}`])],
  },
  { of: /^(node|nodejs)$/, paths: ['share/nodejs'] },
  { of: /^gawk$/, paths: ['share/awk', `${LIB}/gawk`] },
  { of: /^stdbuf$/, paths: ['libexec/coreutils'] },
  { of: /^(gunzip|zcat|zgrep)$/, programs: ['gzip'] },
];

const COREUTILS = `[ arch b2sum base32 base64 basename basenc cat chgrp chmod chown cksum comm cp csplit cut date dd df
  dirname du echo env expand expr factor false fmt fold groups head id install join link ln ls md5sum mkdir mkfifo mktemp
  mv nice nl nohup nproc numfmt od paste pathchk pr printenv printf ptx pwd readlink realpath rm rmdir seq sha1sum
  sha224sum sha256sum sha384sum sha512sum shred shuf sleep sort split stat stdbuf stty sum sync tac tail tee test timeout
  touch tr true truncate tsort tty uname unexpand uniq unlink wc whoami yes`;

/** In every image. */
export const BASE_PROGRAMS = ['bash', 'sh', 'sed', 'grep', 'egrep', 'fgrep', 'awk', ...COREUTILS.split(/\s+/)];

/** What a program needs that an earlier stage compiled from plain C or C++. */
const RUNTIME_LIBRARIES = [
  'libgcc_s.so.1',
  'libstdc++.so.6',
  'libatomic.so.1',
  'libpthread.so.0',
  'libdl.so.2',
  'librt.so.1',
];

/** Scripts name these shells by path, and the C library opens its locale without declaring it. */
export const BASE_PATHS = [
  '/bin/sh',
  '/bin/bash',
  '/usr/bin/env',
  '/usr/lib/locale/C.utf8',
  '/usr/lib/locale/C.UTF-8',
  ...RUNTIME_LIBRARIES.flatMap((name) => [`/${LIB}/${name}`, `/lib64/${name}`]),
];

/** What `folders: system` stands for. The rest of /etc is left out, since it holds secrets. */
export const SYSTEM_PATHS = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/etc/ld.so.cache'];
