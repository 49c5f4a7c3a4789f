"""The command line of `./dev oracle`."""

import argparse
import sys
import tempfile
from pathlib import Path

from oracle import gradients, language, models, onnx_models
from oracle.command import Milane
from oracle.inference import apple
from oracle.inference import compare as inference
from oracle.numerics import compare as numerics
from oracle.report import Report


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev oracle", description=sys.modules["oracle"].__doc__)
    parser.add_argument("ops", nargs="*", metavar="OP", help="the ops to compare (default: all)")
    wholes = ["language", "gradients", "models", "onnx"]
    parser.add_argument("--only", choices=["numbers", "types", *wholes])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--milane", type=Path, default=Path("build/bin/milane"))
    parser.add_argument("--save", type=Path, default=Path("build/oracle"), help="for mismatches")
    options = parser.parse_args()
    if not options.milane.is_file():
        parser.error(f"there is no command at {options.milane}")

    build = options.milane.resolve().parent.parent
    if options.only in wholes and options.ops:
        parser.error(f"--only {options.only} takes no ops")
    if options.only == "gradients":
        return int(gradients.compare(build, options.seed) > 0)
    if options.only == "language":
        return int(language.compare(options.milane.resolve()) > 0)
    if options.only == "models":
        return int(models.compare(options.milane.resolve(), build / "oracle-models") > 0)
    if options.only == "onnx":
        return int(onnx_models.compare(options.milane.resolve(), build / "oracle-models") > 0)

    known = set(numerics.REFERENCES if options.only == "numbers" else apple.OPS)
    if unknown := set(options.ops) - known:
        parser.error(f"nothing to compare for {', '.join(sorted(unknown))}")
    ops = sorted(set(options.ops) or known)

    report = Report(options.seed, options.save)
    with tempfile.TemporaryDirectory() as scratch:
        milane = Milane(options.milane.resolve(), Path(scratch))
        for op in ops:
            if options.only != "types" and op in numerics.REFERENCES:
                numerics.compare(op, milane, report)
            if options.only != "numbers":
                inference.compare(op, milane, report)
    status = report.finish()
    if not options.only and not options.ops:
        status |= (
            gradients.compare(build, options.seed) + language.compare(options.milane.resolve()) > 0
        )
        status |= models.compare(options.milane.resolve(), build / "oracle-models") > 0
        status |= onnx_models.compare(options.milane.resolve(), build / "oracle-models") > 0
    return status


if __name__ == "__main__":
    sys.exit(main())
