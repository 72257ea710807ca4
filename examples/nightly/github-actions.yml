# For .github/workflows, with campaign.conf and known.txt at the repository's root. The variable
# STRIDEFUZZ_URL is the git URL of stridefuzz. The job fails if a finding is new or has regressed.
name: stridefuzz
on:
  schedule:
    - cron: "0 22 * * *"
  workflow_dispatch:
concurrency: stridefuzz
jobs:
  fuzz:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: Install
        env:
          URL: ${{ vars.STRIDEFUZZ_URL }}
        run: |
          git clone "$URL" "$RUNNER_TEMP/stridefuzz"
          make -C "$RUNNER_TEMP/stridefuzz" build
          echo "$RUNNER_TEMP/stridefuzz/build" >>"$GITHUB_PATH"
      # The database is all that the next night needs.
      - uses: actions/cache/restore@v4
        with:
          path: nightly/campaign.db
          key: stridefuzz-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: stridefuzz-
      # A fresh runner does not know the repros in the cache for this job's own.
      - name: Fuzz
        run: stridefuzz run --config campaign.conf --trust-merged
      - name: Summarise
        if: always()
        run: stridefuzz report nightly && cat nightly/report.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: nightly/campaign.db
          key: stridefuzz-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: stridefuzz
          path: nightly
