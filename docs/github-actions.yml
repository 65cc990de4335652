# Screens a study on pushes to main and on pull requests. Copy it to .github/workflows/, and set up once:
#
# 1. npm install --save-dev nx git+https://github.com/OWNER/nx-eda.git#COMMIT, and commit package-lock.json.
# 2. npx nx-eda keygen ~/main.key, and put the public key in the plugin option `signers` in nx.json.
# 3. Give the repository the variable CACHE_SERVER and the secret CACHE_READ_TOKEN.
# 4. Make an environment named cache-writer, and limit its deployment branches to main. Give it the secrets
#    CACHE_WRITE_TOKEN and CACHE_SIGNING_KEY (the text of main.key).
#
# A pull request can edit this file, so it is the environment's branch limit that keeps the key from it. Do not make
# the key a secret of the repository, and do not carry .nx-eda/ from a pull request's job to main's.
name: study

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  screen:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    environment: ${{ github.event_name == 'push' && 'cache-writer' || '' }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22

      # Add the study's native tools here. Their returns are shared with machines that have the same packages.
      - name: Install bubblewrap
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          bwrap --unshare-all --ro-bind / / true

      - name: Install nx-eda from its git URL
        run: npm ci

      # Without the key a job only reads. One from a fork has no token either: it warns once and runs everything.
      - name: Screen
        run: npx nx-eda screen study --isolation=bubblewrap
        env:
          NX_SELF_HOSTED_REMOTE_CACHE_SERVER: ${{ vars.CACHE_SERVER }}
          NX_SELF_HOSTED_REMOTE_CACHE_ACCESS_TOKEN: ${{ secrets.CACHE_WRITE_TOKEN || secrets.CACHE_READ_TOKEN }}
          NX_EDA_SIGNING_KEY: ${{ secrets.CACHE_SIGNING_KEY }}

      # This hands every result to GitHub, confidential ones too. Leave it out for a study that has such inputs.
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: results
          path: results/
