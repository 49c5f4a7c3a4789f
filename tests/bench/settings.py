"""What every row is given."""

from dataclasses import dataclass
from pathlib import Path

from bench.process import Command


@dataclass(frozen=True)
class Settings:
    milane: Path
    cache: Path
    # An empty folder on the file system of `cache`.
    scratch: Path
    shipped_model: Path
    threads: int
    runs: int
    coremltools_runs: int

    def command(
        self, *arguments: str | Path, output: Path | None = None, threads: int | None = None
    ) -> Command:
        """A call of milane, with `-o output` if there is one."""
        words = (*arguments, "-o", output) if output else arguments
        variables = {"MILANE_THREADS": str(threads or self.threads)}
        return Command(self.milane, *words, output=output, variables=variables)

    def compile(self, model: Path, output: Path, *, measures: bool = True) -> Command:
        """The chip is named because the default depends on the machine."""
        options = [] if measures else ["--no-measure"]
        return self.command("compile", model, "--target", "m1", *options, output=output)

    def run_on_cpu(
        self, model: Path, inputs: Path, output: Path, threads: int | None = None
    ) -> Command:
        arguments = "run", model, "--device", "cpu", "--inputs", inputs
        return self.command(*arguments, output=output, threads=threads)
