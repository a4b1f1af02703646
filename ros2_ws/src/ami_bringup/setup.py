from pathlib import Path

from setuptools import find_packages, setup

# These four are links to the folders at the top of the checkout.
SHARED = [
    (f"share/ami_bringup/{file.parent}", [str(file)])
    for folder in ("calibration", "config", "launch", "models")
    for file in sorted(Path(folder).rglob("*"))
    if file.is_file() and file.suffix != ".pyc"
]

setup(
    name="ami_bringup",
    version="0.1.0",
    packages=find_packages(include=["ami_bringup*"]),
    package_data={"ami_bringup": ["py.typed"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/ami_bringup"]),
        ("share/ami_bringup", ["package.xml"]),
        *SHARED,
    ],
)
