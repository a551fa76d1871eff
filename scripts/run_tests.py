"""Install ilstream and its test tools into .venv, and run the tests. Arguments go to pytest."""

import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = str(ROOT / ".venv" / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python"))


def main() -> int:
    if not Path(PYTHON).exists():
        venv.create(ROOT / ".venv", with_pip=True)
    install = [PYTHON, "-m", "pip", "install", "--quiet", "--editable", ".[test]"]
    # Three at a time even on two cores, since the live tests mostly wait for real time to pass.
    test = [PYTHON, "-m", "pytest", "--numprocesses=3", "--dist=loadfile", *sys.argv[1:]]
    return subprocess.call(install, cwd=ROOT) or subprocess.call(test, cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main())
