"""Asks a driver's nodes about their controllers and parameters. It changes nothing."""

import time
from contextlib import suppress
from typing import Any

import rclpy
from rcl_interfaces.srv import GetParameters
from rclpy.node import Node, NodeNameNonExistentError
from rclpy.parameter import parameter_value_to_python
from rclpy.signals import SignalHandlerOptions

from ami_core.common.errors import AmiError
from ami_nodes.common.node import AmiNode

LIST_CONTROLLERS = "controller_manager_msgs/srv/ListControllers"
ANSWER_SECONDS = 3.0
DISCOVERY_SECONDS = 5.0
"""On a busy host, discovery has missed a running controller manager for 2 s."""


def manager_services(node: Node) -> list[str]:
    """The `list_controllers` service of each controller manager in reach."""
    services = []
    for owner in node.get_node_names_and_namespaces():  # The graph's own list of services counts clients too.
        with suppress(NodeNameNonExistentError):  # It has just ended, as a spawner does.
            services += node.get_service_names_and_types_by_node(*owner)
    return [name for name, kinds in services if LIST_CONTROLLERS in kinds]


def require_no_manager() -> None:
    """Refuse to start drivers beside others. Their spawners would act on the running controller manager."""
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    node = Node("ami_cell_check", context=context)
    try:
        deadline = time.monotonic() + DISCOVERY_SECONDS
        while not (services := manager_services(node)) and time.monotonic() < deadline:
            time.sleep(0.05)
    finally:
        node.destroy_node()
        rclpy.shutdown(context=context)
    if services:
        raise AmiError(
            f"{services[0].rpartition('/')[0]} is running already, so nothing was started. End that driver, or choose "
            "another ROS_DOMAIN_ID. One that was killed stays listed for up to 20 s."
        )


def controller_states(node: AmiNode) -> dict[str, str] | None:
    """The lifecycle state of every loaded controller, by its node's full name. None without the service's type."""
    states = {}
    for service in manager_services(node):
        try:
            from controller_manager_msgs.srv import ListControllers
        except ImportError:
            return None
        namespace = service.rsplit("/", 2)[0]
        for controller in _call(node, ListControllers, service, ListControllers.Request()).controller:
            states[f"{namespace}/{controller.name}"] = controller.state
    return states


def remote_parameter(node: AmiNode, owner: str, name: str) -> Any:
    """A parameter of another node, or None if there is no such node or parameter."""
    return (remote_parameters(node, owner, [name]) or {}).get(name)


def remote_parameters(node: AmiNode, owner: str, names: list[str]) -> dict[str, Any] | None:
    """None if there is no such node, and empty if it lacks any of the parameters."""
    service = f"{owner}/get_parameters"
    if service not in dict(node.get_service_names_and_types()):
        return None
    values = _call(node, GetParameters, service, GetParameters.Request(names=names)).values
    return dict(zip(names, map(parameter_value_to_python, values), strict=False))


def _call(node: AmiNode, kind: Any, service: str, request: Any) -> Any:
    client: Any = node.create_client(kind, service)
    node.spin_for(ANSWER_SECONDS, until=client.service_is_ready)
    answer = client.call_async(request)
    node.spin_for(ANSWER_SECONDS, until=answer.done)
    node.destroy_client(client)
    if not answer.done():
        raise AmiError(f"{service} does not answer. Check that driver's log, and start it again.")
    return answer.result()
