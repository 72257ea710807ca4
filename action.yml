name: stridefuzz
description: Fuzzes PyTorch's tracing stack, and fails on findings that are new.
inputs:
  python:
    description: The interpreter whose PyTorch is checked.
    default: python
  time:
    description: How long to fuzz, such as 10m or 5h. It overrides the campaign file.
    default: ""
  config:
    description: A campaign file, with any other options of `stridefuzz run`.
    default: ""
  base:
    description: An interpreter to compare with. What it shows too is not reported.
    default: ""
  changed:
    description: A diff of PyTorch, to aim at.
    default: ""
  out:
    description: The campaign's folder.
    default: stridefuzz-out
  name:
    description: The name of the artifact and of the cache. Each job of a workflow needs its own.
    default: stridefuzz
  keep:
    description: With true, the folder is cached, and the next run goes on from it.
    default: "false"
  inconclusive:
    description: Whether to `fail` or to `warn` if nothing is new, but something was not compared.
    default: fail
  wheel:
    description: A wheel of stridefuzz. Without it, one is built once, and cached.
    default: ""
outputs:
  exit-code:
    description: That of `stridefuzz run`.
    value: ${{ steps.fuzz.outputs.exit-code }}
runs:
  using: composite
  # Inputs reach the scripts only through the environment, so that they stay text.
  steps:
    - id: source
      if: inputs.wheel == ''
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        digest=$(find . -type f -not -path './.git/*' -print0 | sort -z | xargs -0 cat /etc/os-release | sha256sum)
        echo "digest=${digest%% *}" >>"$GITHUB_OUTPUT"
    - id: built
      if: inputs.wheel == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/stridefuzz-wheel
        key: stridefuzz.wheel-${{ runner.arch }}-${{ steps.source.outputs.digest }}
    - name: Build
      if: inputs.wheel == '' && steps.built.outputs.cache-hit != 'true'
      shell: bash
      run: |
        make -C "$GITHUB_ACTION_PATH" wheel
        cp -rT "$GITHUB_ACTION_PATH/dist" "$RUNNER_TEMP/stridefuzz-wheel"
    - if: inputs.wheel == '' && steps.built.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/stridefuzz-wheel
        key: stridefuzz.wheel-${{ runner.arch }}-${{ steps.source.outputs.digest }}
    - name: Install
      shell: bash
      env:
        WHEEL: ${{ inputs.wheel }}
      run: |
        wheels=("$RUNNER_TEMP"/stridefuzz-wheel/*.whl)
        python3 -m venv --clear "$RUNNER_TEMP/stridefuzz"
        "$RUNNER_TEMP/stridefuzz/bin/pip" install --quiet --no-deps -- "${WHEEL:-${wheels[0]}}"
    - if: inputs.keep == 'true'
      uses: actions/cache/restore@v4
      with:
        path: ${{ inputs.out }}
        key: ${{ inputs.name }}/${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ inputs.name }}/
    - name: Fuzz
      id: fuzz
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
        TIME: ${{ inputs.time }}
        CONFIG: ${{ inputs.config }}
        BASE: ${{ inputs.base }}
        CHANGED: ${{ inputs.changed }}
        OUT: ${{ inputs.out }}
        KEEP: ${{ inputs.keep }}
      run: |
        options=("--python=$PYTHON" "--out=$OUT" ${TIME:+"--time=$TIME"} ${CONFIG:+"--config=$CONFIG"}
          ${BASE:+"--base=$BASE"} ${CHANGED:+"--changed=$CHANGED"})
        # A fresh runner does not know the repros in the cache for this job's own.
        if [[ $KEEP == true ]]; then options+=(--trust-merged); fi
        # An error's message in a finding is not to be read as a command to the runner.
        token=$(cat /proc/sys/kernel/random/uuid)
        echo "::stop-commands::$token"
        code=0
        "$RUNNER_TEMP/stridefuzz/bin/stridefuzz" run "${options[@]}" 2>&1 || code=$?
        printf '\n::%s::\n' "$token"
        echo "exit-code=$code" >>"$GITHUB_OUTPUT"
    - name: Summarise
      if: steps.fuzz.outputs.exit-code != '2' && steps.fuzz.outputs.exit-code != '3'
      shell: bash
      env:
        OUT: ${{ inputs.out }}
      run: |
        "$RUNNER_TEMP/stridefuzz/bin/stridefuzz" report --annotations "$RUNNER_TEMP/annotations" -- "$OUT" >/dev/null
        cat -- "$OUT/report.md" >>"$GITHUB_STEP_SUMMARY"
        cat "$RUNNER_TEMP/annotations"
    - if: always() && inputs.keep == 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ inputs.out }}
        key: ${{ inputs.name }}/${{ github.run_id }}-${{ github.run_attempt }}
    - if: always()
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.name }}
        path: ${{ inputs.out }}
        overwrite: true
    - name: Conclude
      shell: bash
      env:
        CODE: ${{ steps.fuzz.outputs.exit-code }}
        INCONCLUSIVE: ${{ inputs.inconclusive }}
      run: |
        if [[ $CODE == 4 && $INCONCLUSIVE == warn ]]; then
          echo "::warning title=stridefuzz::Nothing is new, but the run was inconclusive. Its log says why."
        else
          exit "$CODE"
        fi
