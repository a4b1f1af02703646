"""Serves `get_parameters` for a compliant arm's simulated controllers, as their own nodes would."""

from functools import partial
from typing import Any

from rcl_interfaces.srv import GetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter


def serve_parameters(node: Node, controllers: dict[str, dict[str, Any]]) -> None:
    """`controllers` holds each one's parameters, by its node's full name."""
    for name, parameters in controllers.items():
        node.create_service(GetParameters, f"{name}/get_parameters", partial(_answer, parameters))


def _answer(parameters: dict[str, Any], request: Any, response: Any) -> Any:
    if parameters.keys() >= set(request.names):  # With any unknown name, rclcpp gives no values at all.
        response.values = [Parameter(name, value=parameters[name]).get_parameter_value() for name in request.names]
    return response
