name: Test

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "0 3 * * 1"

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - name: Let tests make network namespaces and trace system calls
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq strace iproute2
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: make lint and make test, or weekly make test-all
        run: .ci/run ${{ github.event_name == 'schedule' && 'test-all' || 'test' }}
