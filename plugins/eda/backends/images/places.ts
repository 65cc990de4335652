import { accessSync, constants, lstatSync, readdirSync, readlinkSync, statSync, type Stats } from 'node:fs';
import { dirname } from 'node:path';
import { isWithin } from '../../../../cache/paths.js';

/** The sandbox puts its own folders here. */
export const RESERVED = ['/work', '/tmp', '/proc', '/dev'];

export const WORKSPACE = '/eda/workspace';

export function ancestors(folder: string): string[] {
  return folder === '/' ? [folder] : [folder, ...ancestors(dirname(folder))];
}

/**
 * Where a file of the host appears in the sandbox: at its own path, since installs refer to themselves by it. The
 * workspace has a fixed place instead, so that moving it changes no digest.
 */
export function placeOf(path: string, workspace: string): string {
  return isWithin(path, workspace) ? WORKSPACE + path.slice(workspace.length) : path;
}

/** Undefined for whatever a tool could not reach either: a missing file, a loop, a closed folder. */
export function statOf(path: string, stat = statSync): Stats | undefined {
  try {
    return stat(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}

export function isReadable(path: string): boolean {
  try {
    accessSync(path, constants.R_OK);
    return true;
  } catch {
    return false;
  }
}

export function isLinkTo(path: string, target: string): boolean {
  return statOf(path, lstatSync)?.isSymbolicLink() === true && readlinkSync(path) === target;
}

export function isProgram(path: string): boolean {
  const stats = statOf(path);
  return stats !== undefined && stats.isFile() && (stats.mode & 0o111) !== 0;
}
