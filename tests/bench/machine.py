"""Describes the hardware and the software that the figures come from."""

import os
import platform
import re
import sys
from importlib import metadata
from pathlib import Path

from bench.process import Command
from bench.settings import Settings

_VECTOR_EXTENSIONS = re.compile(
    r"sse4_2|avx2?|fma|f16c|avx512(f|bw|vl|_fp16|_bf16)|amx_tile|asimd(hp)?|sve2?|sme2?"
)


def cores() -> int:
    """Those that this process may use."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _processor() -> tuple[str, list[str]]:
    """Its name and its feature flags."""
    if sys.platform == "darwin":
        name = Command("/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string").run().strip()
        features = Command("/usr/sbin/sysctl", "hw.optional").run().lower()
        present = re.findall(r"\.(?:feat_)?(\w+?)(?:1?_0)?: 1$", features, re.M)
        return name, ["asimd" if flag == "neon" else flag for flag in present]
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M))
    flags = fields.get("flags", fields.get("Features", ""))
    return fields.get("model name", platform.machine()), flags.split()


def _system() -> str:
    if sys.platform == "darwin":
        return f"macOS {platform.mac_ver()[0]}"
    return f"{platform.freedesktop_os_release()['PRETTY_NAME']}, Linux {platform.release()}"


def describe(settings: Settings) -> str:
    name, flags = _processor()
    peers = ("coremltools", "torch", "transformers", "timm")
    facts = {
        "CPU": f"{name}, {cores()} cores; threads on each side: {settings.threads}",
        "Vector extensions": " ".join(filter(_VECTOR_EXTENSIONS.fullmatch, flags)),
        "System": f"{_system()}, {platform.machine()}",
        "Compiler": Command("c++", "--version").run().splitlines()[0],
        "Command": settings.command("--version").run().strip(),
        "Peers": ", ".join(f"{peer} {metadata.version(peer)}" for peer in peers)
        + f", on Python {platform.python_version()}",
    }
    return "\n".join(f"- {title}: {text}" for title, text in facts.items())
