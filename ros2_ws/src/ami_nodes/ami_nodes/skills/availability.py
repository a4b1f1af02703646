"""Whether `ami_interfaces` is installed. It needs a compiler, so `make demo` does without it."""

import importlib.util

from ami_core.common.errors import AmiError


def has_interfaces() -> bool:
    return importlib.util.find_spec("ami_interfaces") is not None


def require_interfaces() -> None:
    if not has_interfaces():
        raise AmiError(
            "ami/run_task needs the package ami_interfaces. In ami's checkout, run 'make ros' and source its "
            "workspace or, without a ROS distribution, run 'make interfaces'."
        )
