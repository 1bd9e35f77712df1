"""Fuzz with atheris: python -m tests.fuzz [TARGET ...] [-libFuzzer_option=value ...]"""

import logging
import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

LIMITS = ("-max_total_time=20", "-max_len=8192", "-timeout=2", "-rss_limit_mb=512")


def fuzz(name, options):
    """Does not return: libFuzzer ends the process, with status 0 if it found nothing."""
    with atheris.instrument_imports(include=["lorafix", "firmware_protocol"]):
        from tests.fuzz.all_targets import TARGETS

    logging.disable()
    atheris.Setup([name, *options], TARGETS[name].run)
    atheris.Fuzz()


def main(words):
    from tests.fuzz.all_targets import PIECES, TARGETS

    options = [word for word in words if word.startswith("-")]
    names = [word for word in words if word not in options] or list(TARGETS)
    if unknown := [name for name in names if name not in TARGETS]:
        sys.exit(f"no target {unknown[0]}; the targets are {', '.join(TARGETS)}")
    findings, failed = Path("build", "fuzz"), []
    findings.mkdir(parents=True, exist_ok=True)
    for name in names:
        print(f"{name}: {TARGETS[name].run.__doc__}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            corpus, pieces = Path(folder, "corpus"), Path(folder, "pieces")
            corpus.mkdir()
            for k, seed in enumerate(TARGETS[name].seeds):
                (corpus / str(k)).write_bytes(seed)
            escaped = [
                "".join(f"\\x{byte:02x}" for byte in piece) for piece in PIECES if 0 < len(piece) <= 64
            ]
            pieces.write_text("".join(f'"{piece}"\n' for piece in escaped))
            given = [*LIMITS, f"-dict={pieces}", f"-artifact_prefix={findings / name}-", *options, corpus]
            if subprocess.run(
                [sys.executable, "-m", "tests.fuzz", "--one", name, *given], check=False
            ).returncode:
                failed.append(name)
    if failed:
        sys.exit(f"broken promises: {', '.join(failed)}; the inputs are in {findings}")


if sys.argv[1:2] == ["--one"]:
    fuzz(sys.argv[2], sys.argv[3:])
else:
    main(sys.argv[1:])
