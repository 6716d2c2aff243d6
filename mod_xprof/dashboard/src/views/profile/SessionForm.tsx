/* SPDX-License-Identifier: Apache-2.0 */
import { useState } from 'preact/hooks';
import { Button } from '../../components/Button';
import { Field } from '../../components/Field';
import type { Unit } from '../../flamegraph/types';
import type { Params } from '../../lib/params';
import { eventLabel, eventPurpose, type ProfEvent } from './api';

/** The unit in which an interval is typed, and how many of the event's units that is. */
const INTERVAL_UNITS: Record<Unit, [string, number]> = {
  ns: ['ms', 1e6],
  bytes: ['KiB', 1024],
  events: ['events', 1],
};

interface Props {
  events: ProfEvent[];
  busy: boolean;
  onStart: (params: Params) => void;
}

function NumberField(props: { label: string; name: string; placeholder: string; max?: number }) {
  const { label, ...input } = props;
  const limits = props.name === 'interval' ? { min: 0.001, step: 'any' } : { min: 1 };
  return (
    <Field label={label}>
      <input class="input" type="number" {...limits} {...input} />
    </Field>
  );
}

function Checkbox({ name, label, title }: { name: string; label: string; title: string }) {
  return (
    <label class="row nowrap session-option" title={title}>
      <input type="checkbox" name={name} value="1" />
      {label}
    </label>
  );
}

export function SessionForm({ events, busy, onStart }: Props) {
  const [name, setName] = useState('cpu');
  const event = events.find((candidate) => candidate.name === name);
  const [unit, factor] = INTERVAL_UNITS[event?.unit ?? 'ns'];
  const option = ({ name: value }: ProfEvent) => (
    <option key={value} value={value}>
      {eventLabel(value)}
    </option>
  );

  function submit(form: HTMLFormElement) {
    const params = Object.fromEntries(new FormData(form)) as Record<string, string>;
    onStart({ ...params, interval: Math.ceil(Number(params.interval) * factor) || undefined });
  }

  return (
    <form
      class="session-form"
      onSubmit={(submission) => {
        submission.preventDefault();
        submit(submission.currentTarget);
      }}
    >
      <Field label="Event">
        <select
          class="input"
          name="event"
          value={name}
          onChange={({ currentTarget }) => setName(currentTarget.value)}
        >
          {events.filter(({ unavailable }) => !unavailable).map(option)}
          <optgroup label="Not available here">
            {events.filter(({ unavailable }) => unavailable).map(option)}
          </optgroup>
        </select>
      </Field>
      <NumberField label="Duration (s)" name="duration" placeholder="10" max={3600} />
      <NumberField
        key={name}
        label={`Interval (${unit})`}
        name="interval"
        placeholder={event ? String(event.interval / factor) : ''}
      />
      <NumberField label="Stack depth" name="jstackdepth" placeholder="2048" max={2048} />
      <NumberField label="Worker’s pid" name="pid" placeholder="All" />
      <Checkbox name="thread" label="By thread" title="Keep each thread’s stacks apart" />
      <Checkbox name="simple" label="Short names" title="Leave out PHP namespaces" />
      <Button variant="primary" icon="play" submit disabled={busy || !!event?.unavailable}>
        Start profiling
      </Button>
      <p class={`small ${event?.unavailable ? 'text-warn' : 'muted'}`}>
        {event?.unavailable ?? eventPurpose(name)}
      </p>
    </form>
  );
}
