from setuptools import find_packages, setup

setup(
    name="ami_sim",
    version="0.1.0",
    packages=find_packages(include=["ami_sim*"]),
    package_data={"ami_sim": ["py.typed", "tasks/assets/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/ami_sim"]),
        ("share/ami_sim", ["package.xml"]),
    ],
)
