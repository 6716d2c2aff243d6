/* SPDX-License-Identifier: Apache-2.0 */
import type { Summary } from '../traces/model';

export interface Run {
  id: string;
  start: number;
  duration_ms: number;
  failed: boolean;
}

/** What the latest runs of a job or a command show. */
export interface Job {
  endpoint: string;
  filter: string;
  last: Summary;
  /** Newest first. */
  runs: Run[];
  memory: number | null;
  /** Bytes that a run adds to its worker's heap, on average. */
  memory_growth: number | null;
  finding_kinds: string[];
}

export interface Worker {
  host: string;
  pid: number;
  last_job: string;
  /** After each job, oldest first. */
  heap: [time: number, bytes: number][];
}

export interface Jobs {
  jobs: Job[];
  workers: Worker[];
  incomplete: boolean;
}
