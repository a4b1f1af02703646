from setuptools import find_packages, setup

setup(
    name="ami_core",
    version="0.1.0",
    packages=find_packages(include=["ami_core*"]),
    package_data={"ami_core": ["py.typed"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/ami_core"]),
        ("share/ami_core", ["package.xml"]),
    ],
)
