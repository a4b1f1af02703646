import gc
import os
import subprocess
import sys
import time
from collections import defaultdict

import pytest
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from ami_bringup.network import claim_domain, release_domains
from ami_nodes.common import messages
from ami_nodes.common.node import sensor_qos


class Probe:
    """A node of the test's own, in a domain of the test's own, and the processes that it started."""

    def __init__(self):
        self.domain, self.context = claim_domain(), rclpy.Context()
        rclpy.init(context=self.context, domain_id=self.domain, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node("probe", context=self.context)
        self.spinner = SingleThreadedExecutor(context=self.context)
        self.spinner.add_node(self.node)
        self.status, self.children = defaultdict(dict), []
        update = lambda message: self.status.update(messages.statuses(message))  # noqa: E731
        self.node.create_subscription(DiagnosticArray, "/diagnostics", update, 50)

    def start(self, *arguments):
        command, environment = [sys.executable, "-m", *map(str, arguments)], {"ROS_DOMAIN_ID": str(self.domain)}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.children.append(subprocess.Popen(command, env=os.environ | environment, start_new_session=True, **pipes))
        return self.children[-1]

    def run(self, graph, *arguments):
        return self.start("ami_tools", "run", graph, f"domain:={self.domain}", *arguments, "--json")

    def start_node(self, module, **parameters):
        flags = [word for name, value in parameters.items() for word in ("-p", f"{name}:={value}")]
        return self.start(f"ami_nodes.{module}", "--ros-args", *flags)

    def collect(self, kind, topic, qos=None):
        received = []
        self.node.create_subscription(kind, topic, received.append, qos or sensor_qos(100))
        return received

    def until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"gave up waiting; the last diagnostics were {dict(self.status)}"
            self.spinner.spin_once(timeout_sec=0.01)

    def spin(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end, seconds + 5)

    def finish(self, child):
        """Its output, with our own stand-ins still served meanwhile."""
        self.until(lambda: child.poll() is not None)
        return child.stdout.read(), child.stderr.read()

    def state(self):
        return self.status["executor"].get("state")

    def are_ready(self, *nodes):
        return all(self.status[node].get("ready") == "True" for node in nodes)

    def call(self, service):
        client = self.node.create_client(Trigger, f"/ami/{service}")
        self.until(client.service_is_ready)
        future = client.call_async(Trigger.Request())
        self.until(future.done)
        self.node.destroy_client(client)
        return future.result()

    def close(self):
        for child in self.children:
            if child.returncode is None:
                child.terminate()
                print(self.finish(child)[1])
        self.node.destroy_node()
        rclpy.try_shutdown(context=self.context)


@pytest.fixture(autouse=True)
def domains():
    gc.collect()  # An earlier test's node stays in its domain for as long as anything refers to it.
    yield
    release_domains()


@pytest.fixture
def probe():
    probe = Probe()
    gc.freeze()  # The stand-in drivers keep real time in this process, and a full collection would stall them.
    yield probe
    gc.unfreeze()
    probe.close()
