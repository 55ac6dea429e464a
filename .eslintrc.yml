root: true
extends: eslint:recommended
env:
  es6: true
  node: true
parserOptions:
  ecmaVersion: 2020
rules:
  eqeqeq: error
  indent: [error, 2]
  max-len: [error, 120]
  no-shadow: error
  no-var: error
  prefer-const: error
  semi: error
  strict: [error, global]
