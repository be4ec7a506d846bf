"""Messages and progress bars. All go to standard error, so standard output stays free for `--json`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from rich.console import Console

# Names and credits come from users and services, so square brackets and colons must stay text.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


def warn(message: str) -> None:
    console.print(message, style="yellow")


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """'1 photo', '1,200 photos'."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def tallied(counts: Mapping[str, int]) -> str:
    """'1,200 kept, 4 duplicate'."""
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


@contextmanager
def progress(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances a bar by so many steps. The bar shows only in a terminal or a notebook."""
    from rich import progress as bars

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not (console.is_terminal or console.is_jupyter),
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda steps: bar.advance(task, steps)
