# For .github/workflows, in a repository of PyTorch or of a change to it. The variable
# STRIDEFUZZ_REPOSITORY is OWNER/NAME of stridefuzz's repository.
# The job fails if the pull request gets something wrong that its base gets right.
name: stridefuzz gate
on: pull_request
permissions:
  contents: read
jobs:
  fuzz:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          path: branch
          fetch-depth: 2 # GitHub checks out a merge, whose first parent is the base.
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.STRIDEFUZZ_REPOSITORY }}
          path: .stridefuzz
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Take the diff
        run: |
          git -C branch worktree add ../base HEAD^1
          git -C branch diff HEAD^1 >change.diff
      - name: Install each side # Put your own build here.
        run: |
          for side in base branch; do
            git -C "$side" submodule update --init --recursive
            python -m venv "$side-env"
            "$side-env/bin/pip" install "./$side"
          done
      - uses: ./.stridefuzz
        with:
          python: branch-env/bin/python
          base: base-env/bin/python
          changed: change.diff
          time: 10m
