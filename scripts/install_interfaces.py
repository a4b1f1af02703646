"""Builds ami_interfaces, and the interfaces of tf2 and ros2_control, and installs them beside the ROS wheels.

The wheels have none of them, but they do have ROS's own generators. The folder `interfaces` states the fields of the
latter as on Jazzy, so the generated types are the ones that the drivers use.
"""

import logging
import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import numpy
import rosidl_cli
from rosidl_cli.command.translate.api import translate
from rosidl_generator_c.cli import GenerateC
from rosidl_generator_py.cli import GeneratePython
from rosidl_generator_type_description.cli import HashTypeDescription
from rosidl_typesupport_c.cli import GenerateCTypesupport
from rosidl_typesupport_fastrtps_c.cli import GenerateFastRTPSCTypesupport
from rosidl_typesupport_introspection_c.cli import GenerateIntrospectionCTypesupport

DEFINITIONS = Path(__file__).resolve().parent / "interfaces"
OURS = DEFINITIONS.parents[1] / "ros2_ws" / "src" / "ami_interfaces"
SITE_PACKAGES = Path(rosidl_cli.__file__).parents[1]
PREFIX = SITE_PACKAGES.parents[2]
USES = [
    "action_msgs",
    "geometry_msgs",
    "trajectory_msgs",
    "builtin_interfaces",
    "sensor_msgs",
    "service_msgs",
    "std_msgs",
    "unique_identifier_msgs",
]
TYPE_SUPPORTS = ["fastrtps_c", "introspection_c"]  # Fast DDS needs both.


def generate_sources(folder: Path, build: Path) -> None:
    """Run each generator into a folder of its own under `build`. The Python package is in `build/py`."""
    package = folder.name
    files = [f"{folder}:{path.relative_to(folder)}" for path in sorted(folder.glob("*/*"))]
    includes = [str(PREFIX / "share" / name) for name in USES]
    idl = translate(
        package_name=package, interface_files=files, output_format="idl", output_path=build / "idl" / package
    )
    HashTypeDescription("hash").generate_type_hashes(package, idl, includes, build / "hash")
    for file in idl:  # One at a time, or the generator confuses the message with the action of the same name.
        description = build / "hash" / Path(file.rpartition(":")[2]).with_suffix(".json")
        GenerateC("c").generate(package, [file], includes, build / "c" / package, [str(description)])
    supports = [f"rosidl_typesupport_{name}" for name in TYPE_SUPPORTS]
    for generator in (
        GenerateCTypesupport("dispatch", typesupport_implementations=supports),
        GenerateFastRTPSCTypesupport("fastrtps"),
        GenerateIntrospectionCTypesupport("introspection"),
        GeneratePython("py", typesupport_implementations=["rosidl_typesupport_c"]),
    ):
        generator.generate(package, idl, includes, build / generator.name / package)


def compile_library(build: Path, library: Path) -> None:
    """Compile the types, their type supports and the Python extension into one library."""
    headers = [*build.iterdir(), *(PREFIX / "include").iterdir(), PREFIX / "include", numpy.get_include()]
    headers.append(sysconfig.get_path("include"))
    parts = ["generator_c", "generator_py", "typesupport_c", *(f"typesupport_{name}" for name in TYPE_SUPPORTS)]
    links = [f"{name}__rosidl_{part}" for name in USES for part in parts]
    links += ["fastcdr", "rcutils", "rosidl_runtime_c", "rosidl_typesupport_c", "stdc++"]
    links += [f"rosidl_typesupport_{name}" for name in TYPE_SUPPORTS]
    sources = [*build.rglob("*.c"), *build.rglob("*.cpp")]
    flags = [*(f"-I{path}" for path in headers), f"-L{PREFIX / 'lib'}", *(f"-l{name}" for name in links)]
    subprocess.run(["gcc", "-shared", "-fPIC", "-w", "-o", library, *sources, *flags], check=True)


def install(folder: Path) -> None:
    package = folder.name
    installed, library = SITE_PACKAGES / package, f"{package}_s__rosidl_typesupport_c.so"
    with tempfile.TemporaryDirectory() as scratch:
        build = Path(scratch)
        generate_sources(folder, build)
        compile_library(build, build / "py" / package / library)
        (build / "py" / package / "__init__.py").touch()
        shutil.rmtree(installed, ignore_errors=True)
        shutil.copytree(build / "py" / package, installed, ignore=shutil.ignore_patterns("*.c"))
    for support in TYPE_SUPPORTS:  # ROS opens each type support by this name.
        link = PREFIX / "lib" / f"lib{package}__rosidl_typesupport_{support}.so"
        link.unlink(missing_ok=True)
        link.symlink_to(os.path.relpath(installed / library, link.parent))


def main() -> None:
    os.environ["AMENT_PREFIX_PATH"] = str(PREFIX)
    logging.getLogger("rosidl_cli").setLevel(logging.ERROR)  # The wheels list each generator twice, and it warns.
    for folder in (OURS, *sorted(DEFINITIONS.iterdir())):
        install(folder)


if __name__ == "__main__":
    main()
