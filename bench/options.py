"""The command line that the two benchmarks share."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Collection


def parser(module: str, description: str, names: Collection[str]) -> ArgumentParser:
    """With `--only`, which chooses among `names`."""

    def some(text: str) -> list[str]:
        if unknown := [name for name in text.split(",") if name not in names]:
            raise ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(names)}")
        return text.split(",")

    result = ArgumentParser(prog=f"python -m {module}", description=description)
    result.add_argument("--only", type=some, default=list(names), help=", ".join(names))
    return result
