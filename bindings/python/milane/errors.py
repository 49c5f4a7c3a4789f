"""Errors and warnings, and the line of the caller that they name."""

import os
import sys
import warnings
from types import FrameType

from milane.records import Diagnostic


class Error(Exception):
    """The model or its data is wrong."""

    def __init__(self, diagnostics: list[Diagnostic]) -> None:
        super().__init__(diagnostics)
        # At least one error, and any warnings that were found along with it.
        self.diagnostics = diagnostics

    @property
    def code(self) -> str:
        """That of the first error."""
        return next(each.code for each in self.diagnostics if each.severity == "error")

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class DeviceError(Error):
    """The Neural Engine is missing, or it refused or failed a request."""


class ModelWarning(UserWarning):
    """Its text starts with the code, so `warnings.filterwarnings` can pick by that."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic)
        self.diagnostic = diagnostic

    def __str__(self) -> str:
        return f"{self.diagnostic.code}\n{self.diagnostic}"


def _outer_frame() -> tuple[FrameType, int]:
    """The innermost frame outside milane, and its stack level from the caller of this."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__package__") == "milane":
        frame, level = frame.f_back, level + 1
    return frame, level


def caller() -> tuple[bytes, int]:
    frame, _ = _outer_frame()
    return os.fsencode(frame.f_code.co_filename), frame.f_lineno


def warn(diagnostic: Diagnostic) -> None:
    warnings.warn(ModelWarning(diagnostic), stacklevel=_outer_frame()[1])
