/* SPDX-License-Identifier: Apache-2.0 */
import './controls.css';
import type { ComponentChildren } from 'preact';
import { classes } from '../lib/classes';
import { Icon, type IconName } from './Icon';

interface Props {
  variant?: 'primary' | 'ghost';
  small?: boolean;
  icon?: IconName;
  /** The tooltip, and the accessible name of a button that shows only an icon. */
  title?: string;
  /** Makes it a link. */
  href?: string;
  download?: string;
  submit?: boolean;
  disabled?: boolean;
  pressed?: boolean;
  expanded?: boolean;
  onClick?: () => void;
  children?: ComponentChildren;
}

export function Button(props: Props) {
  const { variant, small, icon, title, href, children } = props;
  const shared = {
    class: classes('button', variant, small && 'compact', !children && 'icon-only'),
    title,
    'aria-label': children ? undefined : title,
    onClick: props.onClick,
  };
  const content = [icon && <Icon name={icon} />, children];
  if (href !== undefined) {
    return (
      <a {...shared} href={href} download={props.download}>
        {content}
      </a>
    );
  }
  return (
    <button
      {...shared}
      type={props.submit ? 'submit' : 'button'}
      disabled={props.disabled}
      aria-pressed={props.pressed}
      aria-expanded={props.expanded}
    >
      {content}
    </button>
  );
}
