"""`python -m margrave.patch script.py`: run a program with `patch_sklearn` in force."""

import argparse
import runpy
import sys
from pathlib import Path

from margrave.estimators.patching import patch_sklearn


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m margrave.patch", description="Run a Python program with Margrave's SVMs in place of scikit-learn's."
    )
    parser.add_argument("-m", dest="module", action="store_true", help="the program is a module, as for python -m")
    parser.add_argument("program", nargs=argparse.PARSER, help="a script, followed by its own arguments")
    given = parser.parse_args()
    sys.argv, program = given.program, given.program[0]
    if not (given.module or Path(program).exists()):
        parser.error(f"there is no script {program}. For a module, put -m before its name.")
    patch_sklearn()
    if given.module:
        runpy.run_module(program, run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = str(Path(program).resolve().parent)
        runpy.run_path(program, run_name="__main__")


if __name__ == "__main__":
    main()
