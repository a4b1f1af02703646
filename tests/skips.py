"""A pytest plugin: where CI is set, a test may skip only for want of something that cannot be installed."""

import os

import pytest

EXCUSES = [
    "the public data is not here",
    "this machine allows no network namespaces",
    "did not download from the Hugging Face hub",
    "run it with: make gpu-check",
    "this is a GPU build",
    "Meta-World needs Python 3.11",
    "AMI_LEROBOT_PYTHON is not set",
    "AMI_OPENPI is not set",
]


def pytest_addoption(parser):
    parser.addoption("--without", action="append", default=[], help="A module that is left out on purpose.")


def fail_unexcused(report, config):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        left_out = [f"could not import '{module}'" for module in config.getoption("without")]
        if not any(excuse in reason for excuse in EXCUSES + left_out):
            report.outcome = "failed"
            report.longrepr = f"{reason}. CI allows no such skip: have `make test` install what is missing."
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return fail_unexcused((yield), item.config)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    return fail_unexcused((yield), collector.config)
