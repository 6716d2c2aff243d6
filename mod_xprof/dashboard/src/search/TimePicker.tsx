/* SPDX-License-Identifier: Apache-2.0 */
import { useState } from 'preact/hooks';
import { Button } from '../components/Button';
import { Field } from '../components/Field';
import { Icon } from '../components/Icon';
import { Popover } from '../components/Popover';
import { displayZone, formatClock, formatDate, formatTime } from '../lib/format';
import { LAST_HOUR, unixTime, type Bounds } from './selection';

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

function describe({ after, before }: Bounds): string {
  const show = (bound: string) => (unixTime(bound) ? formatTime(unixTime(bound)) : bound);
  if (before) return after ? `${show(after)} to ${show(before)}` : `Before ${show(before)}`;
  return PRESETS.find((preset) => preset.after === after)?.label ?? `Since ${show(after)}`;
}

/** A bound in Unix time, as a date and time that are easy to edit. */
function editable(bound: string): string {
  const seconds = unixTime(bound);
  return seconds ? `${formatDate(seconds)} ${formatClock(seconds)}` : bound;
}

function BoundsForm(props: Bounds & Pick<Props, 'onChange'>) {
  const [after, setAfter] = useState(editable(props.after));
  const [before, setBefore] = useState(editable(props.before));
  function apply(event: Event) {
    event.preventDefault();
    // A bound that was not edited keeps its exact value.
    const typed = (text: string, bound: string) => (text === editable(bound) ? bound : text.trim());
    props.onChange({ after: typed(after, props.after), before: typed(before, props.before) });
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
      <p class="muted small">Times are in {displayZone()}.</p>
      <Button variant="primary" submit>
        Apply
      </Button>
    </form>
  );
}

export function TimePicker({ label, after, before, unbounded, onChange }: Props) {
  const children = [
    <span class="truncate">{describe({ after, before })}</span>,
    <Icon name="chevronDown" size={12} />,
  ];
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
