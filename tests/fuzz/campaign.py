"""Runs the targets under atheris, which keeps each input that reaches new code. `scripts/fuzz` starts it."""

import argparse
import io
import os
import random
import sys
import time
import traceback
from contextlib import redirect_stderr
from pathlib import Path

import atheris
import django

from tests.fuzz.inputs import varied

_SLOW_SECONDS = 2
_LONGEST_INPUT = 16_384


def main():
    parser = argparse.ArgumentParser(prog="scripts/fuzz", description="Fuzzes Sayso's own parsers.")
    parser.add_argument("targets", nargs="*", help="Default: all.")
    parser.add_argument("--seconds", type=float, default=10, help="Of CPU time, for each target (default: 10).")
    parser.add_argument("--keep", type=Path, default=Path(".fuzz"), help="For inputs and finds (default: .fuzz).")
    options = parser.parse_args()
    ours = ["sayso", "approvals", "agents", "sayso_client"]
    with redirect_stderr(io.StringIO()), atheris.instrument_imports(include=ours):  # it names every module
        django.setup()
        from tests.fuzz.targets import TARGETS
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"there is no target {unknown.pop()}. There are: {', '.join(TARGETS)}")
    failed = []
    for name in options.targets or TARGETS:
        if not (child := os.fork()):  # libFuzzer runs once in a process, and never returns
            fuzz(TARGETS[name], options.keep / name, options.seconds)
        if os.waitpid(child, 0)[1]:
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}. The inputs and libFuzzer's log are in {options.keep}." if failed else 0)


def fuzz(target, folder, seconds):
    """Goes on after a fault, and keeps one input for each place that raises."""
    (corpus := folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    os.dup2(os.open(folder / "log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), sys.stderr.fileno())
    executions, finds = 0, set()

    def keep(data, kind, cause):
        if kind not in finds:
            finds.add(kind)
            (path := folder / f"find-{len(finds)}").write_bytes(data)
            print(f"  {path}: {kind}: {cause[:150]!a}", flush=True)

    def run(data):
        nonlocal executions
        executions, began = executions + 1, time.process_time()
        try:
            target.check(data)
        except BaseException as error:  # a panic in a Rust library is no Exception
            if isinstance(error, KeyboardInterrupt):
                raise
            place = traceback.extract_tb(error.__traceback__)[-1]
            keep(data, f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}", str(error))
        if (now := time.process_time()) - began > _SLOW_SECONDS:
            keep(data, "slow", f"{now - began:.1f} s")
        if now > seconds:
            print(f"{folder.name}: {executions:,} executions, {len(finds)} finds", flush=True)
            os._exit(bool(finds))

    def mutate(data, most, seed):
        return varied(data, target.seeds, random.Random(seed))[:most] if seed % 2 else atheris.Mutate(data, most)

    flags = [f"-max_len={_LONGEST_INPUT}", f"-artifact_prefix={folder}/", "-timeout=120"]
    atheris.Setup([sys.argv[0], str(corpus), *flags], run, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
