/* SPDX-License-Identifier: Apache-2.0 */
import { useState } from 'preact/hooks';
import { Button } from '../components/Button';
import { Field } from '../components/Field';
import { Icon } from '../components/Icon';
import { Popover } from '../components/Popover';
import { formatClock, formatTime } from '../lib/format';
import { LAST_HOUR } from './scope';

/** Bounds as the user gave them: any text that the server reads as a time, or empty. */
export interface Bounds {
  after: string;
  before: string;
}

interface Props extends Bounds {
  label: string;
  /** Whether the view can do without a lower bound. */
  unbounded?: boolean;
  onChange: (bounds: Bounds) => void;
}

const PRESETS = [
  { after: '5 minutes ago', label: 'Last 5 minutes' },
  { after: '15 minutes ago', label: 'Last 15 minutes' },
  { after: LAST_HOUR, label: 'Last hour' },
  { after: '6 hours ago', label: 'Last 6 hours' },
  { after: '24 hours ago', label: 'Last 24 hours' },
  { after: '7 days ago', label: 'Last 7 days' },
  { after: '', label: 'All time' },
];
const UNIX_TIME = /^\d{9,10}$/;

function describe({ after, before }: Bounds): string {
  const show = (bound: string) => (UNIX_TIME.test(bound) ? formatTime(Number(bound)) : bound);
  if (before) return after ? `${show(after)} to ${show(before)}` : `Before ${show(before)}`;
  return PRESETS.find((preset) => preset.after === after)?.label ?? `Since ${show(after)}`;
}

/** A dragged bound, as a local time that is easy to edit. */
function editable(bound: string): string {
  if (!UNIX_TIME.test(bound)) return bound;
  const date = new Date(Number(bound) * 1000);
  const parts = [date.getFullYear(), date.getMonth() + 1, date.getDate()];
  const day = parts.map((part) => String(part).padStart(2, '0')).join('-');
  return `${day} ${formatClock(Number(bound))}`;
}

function BoundsForm(props: Bounds & Pick<Props, 'onChange'>) {
  const [after, setAfter] = useState(editable(props.after));
  const [before, setBefore] = useState(editable(props.before));
  function apply(event: Event) {
    event.preventDefault();
    props.onChange({ after: after.trim(), before: before.trim() });
  }
  return (
    <form class="stack" onSubmit={apply}>
      <Field label="After">
        <input
          class="input"
          name="after"
          placeholder="30 minutes ago"
          value={after}
          onInput={(event) => setAfter(event.currentTarget.value)}
        />
      </Field>
      <Field label="Before" hint="Such as “yesterday 14:00”, ISO 8601 or Unix time">
        <input
          class="input"
          name="before"
          placeholder="now"
          value={before}
          onInput={(event) => setBefore(event.currentTarget.value)}
        />
      </Field>
      <Button variant="primary" submit>
        Apply
      </Button>
    </form>
  );
}

export function TimePicker({ label, after, before, unbounded, onChange }: Props) {
  const children = [describe({ after, before }), <Icon name="chevronDown" size={12} />];
  return (
    <Popover button={{ icon: 'clock', title: label, children }}>
      {(close) => {
        const choose = (bounds: Bounds) => {
          close();
          onChange(bounds);
        };
        return (
          <div class="time-picker">
            <div class="time-presets">
              {PRESETS.filter((preset) => preset.after || unbounded).map((preset) => (
                <Button
                  key={preset.label}
                  variant="ghost"
                  pressed={preset.after === after && !before}
                  onClick={() => choose({ after: preset.after, before: '' })}
                >
                  {preset.label}
                </Button>
              ))}
            </div>
            <BoundsForm after={after} before={before} onChange={choose} />
          </div>
        );
      }}
    </Popover>
  );
}
