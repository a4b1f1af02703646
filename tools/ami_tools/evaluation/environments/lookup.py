"""Finds the `GymnasiumTask` that a `--task` names."""

import importlib
import importlib.util
import inspect
import re
import sys
from functools import cache
from pathlib import Path
from types import ModuleType

from ami_core.common.errors import AmiError, UnknownName
from ami_tools.evaluation.environments import metaworld, pusht
from ami_tools.evaluation.environments.task import GymnasiumTask

_USERS = re.compile(r"(?P<source>.+\.py|\w+(\.\w+)*):(?P<name>\w+)")


def is_outside(task: str) -> bool:
    """Whether it names a `GymnasiumTask`, and not a task of ami's simulator or a task file."""
    return names_code(task) or (_is_benchmark(task) and not Path(task).is_file())


def names_code(task: str) -> bool:
    return bool(_USERS.fullmatch(task)) or task.endswith(".py")


@cache
def load_outside(task: str) -> GymnasiumTask:
    """From `pusht`, `metaworld/NAME`, `FILE.py:CLASS` or `MODULE:CLASS`. The last two run the user's code."""
    if not names_code(task):
        return load_benchmark(task)
    if not (parts := _USERS.fullmatch(task)):
        raise AmiError(f"{task} names no class. Give --task {task}:CLASS.")
    members = vars(_import(parts["source"])).items()
    classes = {name: each for name, each in members if isinstance(each, type) and GymnasiumTask in each.__mro__[1:]}
    if parts["name"] not in classes:
        raise UnknownName(f"subclass of ami.GymnasiumTask in {parts['source']}", parts["name"], classes)
    if missing := sorted(getattr(chosen := classes[parts["name"]], "__abstractmethods__", ())):
        raise AmiError(f"{task} does not define `{missing[0]}`. docs/environments.md has an example.")
    return chosen()


@cache
def load_benchmark(task: str) -> pusht.PushT | metaworld.MetaWorld:
    if not _is_benchmark(task):
        raise AmiError(f"ami has no demonstrations of '{task}'. Give pusht, or {metaworld.PREFIX}NAME.")
    return pusht.PushT() if task == pusht.NAME else metaworld.MetaWorld(task)


def name_of(task: type[GymnasiumTask]) -> str:
    """What `load_outside` takes, so that another process finds the class."""
    module = sys.modules[task.__module__]
    if task.__qualname__ != task.__name__ or not getattr(module, "__file__", None):
        raise AmiError(f"the workers cannot import {task.__qualname__}. Define it at the top level of a .py file.")
    return f"{inspect.getfile(task) if task.__module__ == '__main__' else task.__module__}:{task.__name__}"


def _is_benchmark(task: str) -> bool:
    return task == pusht.NAME or f"{task}/".startswith(metaworld.PREFIX)


def _import(source: str) -> ModuleType:
    if not source.endswith(".py"):
        try:
            return importlib.import_module(source)
        except ModuleNotFoundError as error:
            raise AmiError(f"{source} cannot be imported: {error}. Install it, or give FILE.py:CLASS.") from None
    if not (path := Path(source).absolute()).is_file():
        raise AmiError(f"{source} does not exist. Give the file that defines your GymnasiumTask.")
    sys.path.append(str(path.parent))  # For the modules beside it.
    spec = importlib.util.spec_from_file_location(f"ami_user_task_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
