/* SPDX-License-Identifier: Apache-2.0 */

export type FrameKind = 'php' | 'builtin' | 'native' | 'kernel' | 'thread' | 'marker';

export interface Frame {
  name: string;
  kind: FrameKind;
  /** A PHP source file or a native library; empty if unknown. */
  file: string;
  /** 0 if unknown. */
  line: number;
}

export type Unit = 'ns' | 'bytes' | 'events';

/** The reply to `output=json` on any route that gives a profile. */
export interface Profile {
  version: 1;
  title: string;
  event: string;
  unit: Unit;
  interval: number;
  /** Unix seconds. */
  start: number;
  duration_ns: number;
  samples: number;
  value: number;
  dropped: number;
  /** How many requests were merged; 0 where that has no meaning. */
  requests: number;
  notes: { text: string; samples: number }[];
  frames: Frame[];
  /** The tree of stacks, by column. Node 0 is the root, and parents come before children. */
  nodes: { parent: number[]; frame: number[]; samples: number[]; value: number[] };
  /** The baseline of a comparison; `node_value` is one more column of `nodes`. */
  base: { requests: number; samples: number; value: number; node_value: number[] } | null;
  /** Samples in time order, by column. Each covers `value` nanoseconds from `offset_ns`. */
  timeline: { offset_ns: number[]; node: number[]; samples: number[]; value: number[] } | null;
}

/** `time` needs a timeline. A profile with a baseline is drawn as a comparison. */
export type FlameMode = 'merged' | 'time' | 'tree';

/** The part of the graph's state that belongs in a shared URL. */
export interface FlameView {
  mode: FlameMode;
  reverse: boolean;
  search: string;
  flip: boolean;
  /** As zoom.ts writes it; empty for the whole graph. */
  zoom: string;
}

/** An entry of a frame's menu: a link, an action, or both. */
export interface FrameAction {
  label: string;
  href?: string;
  run?: () => void;
}

export interface FlameGraphProps {
  profile: Profile;
  /** Where to start. The default is time order if there is a timeline, else merged. */
  view?: Partial<FlameView>;
  onViewChange?: (view: FlameView) => void;
  /** More entries for a frame's menu, such as "Monitor this function". */
  frameActions?: (frame: Frame) => FrameAction[];
  /** In pixels. The default fills the parent. */
  width?: number;
  /** Of one frame, in pixels. */
  rowHeight?: number;
  /** Frames narrower than this many pixels are not drawn. */
  minWidth?: number;
  /** Start with the root at the bottom, unless the graph is reversed. */
  upward?: boolean;
}
