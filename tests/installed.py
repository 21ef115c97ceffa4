"""Run every `cavity` line of the manual's sh blocks with the command at this path, in a folder outside the checkout."""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def examples():
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        for block in re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
            yield from (shlex.split(line, comments=True)[1:] for line in re.findall(r"(?m)^cavity .*", block))


def main(command):
    from cavity.cli import app

    for missing in {each.callback.__name__ for each in app.registered_commands} - {line[0] for line in examples()}:
        sys.exit(f"The manual has no example of {missing}.")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "examples", Path(folder, "examples"))
        for arguments in examples():
            print("cavity", *arguments, flush=True)
            subprocess.run([command, *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
