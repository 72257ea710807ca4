# For .github/workflows. The variable STRIDEFUZZ_REPOSITORY is OWNER/NAME of stridefuzz's repository,
# and campaign.conf and known.txt from examples/nightly lie at the root of yours.
# The job fails if a finding is new or has regressed, or if PyTorch cannot run.
name: stridefuzz nightly
on:
  schedule:
    - cron: "0 22 * * *"
  workflow_dispatch:
concurrency: stridefuzz
permissions:
  contents: read
jobs:
  fuzz:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.STRIDEFUZZ_REPOSITORY }}
          path: .stridefuzz
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install the PyTorch to check
        run: pip install --pre torch numpy
      - uses: ./.stridefuzz
        with:
          config: campaign.conf
          keep: true
          inconclusive: warn # Hits that still wait are taken up the next night.
