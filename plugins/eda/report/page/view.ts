import type { PageData } from '../data.js';

/** What the details show: a candidate at a stage or member, a record, or one reached from the other. */
export interface Focus {
  row?: number;
  slot?: string;
  record?: string;
}

export interface View {
  data: PageData;
  isDark: boolean;
  open(focus: Focus): void;
}
