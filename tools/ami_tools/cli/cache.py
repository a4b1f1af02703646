"""`ami cache`: what is kept to save time, and how to get the room back."""

from typing import Annotated

from typer import Argument, Context, Typer

from ami_core.common import caches
from ami_core.common.errors import UnknownName
from ami_core.common.outputs import format_size
from ami_tools.cli.common import AsJson, report

app = Typer()


@app.callback(invoke_without_command=True)
def show(context: Context, as_json: AsJson = False) -> None:
    """Show what is cached, and the budget. Everything in the cache can be made again.

    Example: ami cache
    """
    if context.invoked_subcommand:
        return
    found, budget = caches.entries(), caches.budget()
    sizes = {kind: [entry.size for entry in found if entry.kind == kind] for kind in caches.KINDS}
    total = sum(entry.size for entry in found)
    lines = [
        f"{kind:9} {format_size(sum(each)):>9} {len(each):4} × {caches.KINDS[kind]}" for kind, each in sizes.items()
    ]
    lines.append(
        f"{caches.cache_root()} holds {format_size(total)} of its budget of {format_size(budget)} "
        f"({caches.BUDGET_VARIABLE}). To empty it: ami cache clear"
    )
    kinds = {kind: {"entries": len(each), "bytes": sum(each)} for kind, each in sizes.items()}
    result = {"folder": str(caches.cache_root()), "bytes": total, "budget_bytes": budget, "kinds": kinds}
    report(result, "\n".join(lines), as_json)


@app.command()
def clear(
    kinds: Annotated[list[str] | None, Argument(help=f"Any of {', '.join(caches.KINDS)}. By default, all.")] = None,
    as_json: AsJson = False,
) -> None:
    """Delete what is cached, except what a running command or node is using.

    Example: ami cache clear samples latents
    """
    for kind in kinds or ():
        if kind not in caches.KINDS:
            raise UnknownName("kind of cache", kind, caches.KINDS)
    chosen = [entry for entry in caches.entries() if not kinds or entry.kind in kinds]
    deleted = [entry for entry in chosen if caches.evict(entry)]
    freed, kept = sum(entry.size for entry in deleted), len(chosen) - len(deleted)
    summary = f"Freed {format_size(freed)}." + (f" Kept, because in use or not yours: {kept}." if kept else "")
    report({"freed_bytes": freed, "deleted": len(deleted), "kept": kept}, summary, as_json)
