from setuptools import find_packages, setup

setup(
    name="ami_nodes",
    version="0.1.0",
    packages=find_packages(include=["ami_nodes*"]),
    package_data={"ami_nodes": ["py.typed", "console/static/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/ami_nodes"]),
        ("share/ami_nodes", ["package.xml"]),
    ],
    entry_points={
        "console_scripts": [
            "camera = ami_nodes.camera:main",
            "console = ami_nodes.console.node:main",
            "depth = ami_nodes.depth:main",
            "executor = ami_nodes.executor:main",
            "policy = ami_nodes.policy:main",
            "preview = ami_nodes.preview:main",
            "recorder = ami_nodes.rollout_recorder:main",
            "scribe = ami_nodes.demonstration_recorder:main",
            "simulator = ami_nodes.simulator.node:main",
            "task_server = ami_nodes.skills.server:main",
            "teleop = ami_nodes.teleop:main",
        ]
    },
)
