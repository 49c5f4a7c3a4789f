"""The `milane` command, which a wheel holds beside this file."""

import os
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    command = str(Path(__file__).with_name("milane"))
    os.execv(command, [command, *sys.argv[1:]])


if __name__ == "__main__":
    main()
