/* SPDX-License-Identifier: Apache-2.0 */
import './styles/tokens.css';
import './styles/base.css';
import { render } from 'preact';
import { App } from './shell/App';

const root = document.getElementById('app');
if (root) render(<App />, root);
