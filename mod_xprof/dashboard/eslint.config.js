/* SPDX-License-Identifier: Apache-2.0 */
import js from '@eslint/js';
import hooks from 'eslint-plugin-react-hooks';
import ts from 'typescript-eslint';

const MARKUP = 'Text from a site must stay text: build elements, never markup.';

export default ts.config({ ignores: ['.packages'] }, js.configs.recommended, {
  files: ['src/**/*.{ts,tsx}'],
  extends: [ts.configs.strictTypeChecked],
  languageOptions: {
    parserOptions: { projectService: true },
  },
  plugins: { 'react-hooks': hooks },
  rules: {
    'react-hooks/rules-of-hooks': 'error',
    'react-hooks/exhaustive-deps': 'error',
    eqeqeq: ['error', 'always', { null: 'ignore' }],
    '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
    '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
    'no-restricted-syntax': [
      'error',
      { selector: 'JSXAttribute[name.name="dangerouslySetInnerHTML"]', message: MARKUP },
      {
        selector: 'MemberExpression[property.name=/^(innerHTML|outerHTML|insertAdjacentHTML)$/]',
        message: MARKUP,
      },
    ],
  },
});
