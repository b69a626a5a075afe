#!/usr/bin/env bash
# Install the package as users do, in a new environment outside the checkout and without nbdev:
# from a wheel, then from a git URL. Then check that nbdev 3 exports and tests the project, and
# run the quick tests at the lowest versions that settings.ini allows.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export OMP_NUM_THREADS=1
unset PYTHONPATH PYTHONDONTWRITEBYTECODE

# A repository of the working tree as it stands, so that uncommitted work is what gets checked.
git init --quiet "$work/source"
git -C "$root" --git-dir "$work/source/.git" --work-tree . add --all
git -C "$work/source" -c user.name=check -c user.email=check@localhost commit --quiet -m "Snapshot"
git -C "$work/source" checkout --quiet -- .

cd "$work"
"${PYTHON:-python3}" -m venv env
PATH=$work/env/bin:$PATH
install() { pip install --quiet --disable-pip-version-check --no-compile "$@"; }

check_commands() {
  python - <<'PYTHON'
import importlib.util, pathlib, pkgutil, random, sys

import pcfs_nb

folder = pathlib.Path(pcfs_nb.__file__).parent
assert folder.is_relative_to(sys.prefix), folder
assert (folder / "py.typed").exists()
assert not importlib.util.find_spec("nbdev") and not importlib.util.find_spec("fastcore")
for module in pkgutil.walk_packages(pcfs_nb.__path__, "pcfs_nb."):
    importlib.import_module(module.name)

random.seed(0)
with open("table.csv", "w") as table:
    print("dose;noise;cured", file=table)
    for _ in range(500):
        dose, noise, luck = (random.gauss(0, 1) for _ in range(3))
        print(f"{dose};{noise};{'yes' if 2 * dose > luck else 'no'}".replace(".", ","), file=table)
PYTHON
  pcfs select table.csv --target cured --json --quiet --report report.html --no-compare |
    python -c 'import json, sys; assert json.load(sys.stdin)["selected"] == ["dose"]'
  grep --quiet dose report.html
  rm report.html
}

echo "== From a wheel"
pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir dist ./source
install -c source/constraints.txt dist/*.whl
check_commands

echo "== From a git URL"
pip uninstall --quiet --yes pcfs_nb
install "git+file://$work/source"
pcfs --version

echo "== With nbdev 3"
pip uninstall --quiet --yes pcfs_nb
# Later releases of fastcore break this execnb.
install "nbdev==3.3.26" "execnb==0.3.4" "fastcore==2.3.24"
cd source
git ls-files 'pcfs_nb/*/*.py' | xargs rm
nbdev-export
git diff --exit-code --stat -- pcfs_nb ':!pcfs_nb/_modidx.py'
# The same code has passed under nbdev 2, so a part of the notebooks is enough.
nbdev-test nbs/core --n-workers 0 2>&1 | tee ../nbdev3.log
grep --quiet Success ../nbdev3.log

echo "== At the lowest versions"
oldest=$(sed -n 's/^min_python = //p' settings.ini)
if [[ $(python --version) == "Python $oldest."* ]]; then
  # torch stays as it is: PyPI's older builds for Linux bring 3 GB of CUDA libraries.
  sed -n 's/^requirements = //p' settings.ini | tr ' ' '\n' | grep -v '^torch' |
    sed 's/>=/==/' >../lowest.txt
  install --only-binary :all: --no-warn-conflicts -r ../lowest.txt ../dist/*.whl pytest hypothesis
  # Between them, these use every dependency.
  PCFS_DATA='' pytest --quiet -p no:cacheprovider --disable-warnings -k "not loky and not ctrl_c and not redirected" \
    tests/test_{commands,loaders,memory,outputs,pcfs_phases,pns_command,reading,reporting,vision_files}.py
else
  echo "Skipped: they are not built for $(python --version). Set PYTHON to python$oldest."
fi
echo "Installs are sound, after $SECONDS seconds."
