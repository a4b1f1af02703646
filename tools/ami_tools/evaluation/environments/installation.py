"""The one way to install Meta-World and Push-T, for the message that a user gets without them."""

import importlib.util

from ami_core.common.errors import AmiError

INSTALL = "pip install '.[environments]' && pip install --no-deps -r scripts/requirements/environments.txt"


def require_installed(benchmark: str, *modules: str) -> None:
    if missing := [module for module in (*modules, "gymnasium") if importlib.util.find_spec(module) is None]:
        raise AmiError(f"{benchmark} needs {', '.join(missing)}. In ami's checkout, run: {INSTALL}")
