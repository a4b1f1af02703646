"""`ami task`: run a skill of a launched graph from a shell."""

from typing import Annotated

from typer import Argument, Exit, Option, Typer

from ami_tools.cli.common import AsJson, report, require_ros

app = Typer(help="Run a skill of a launched graph.\n\nExample: ami task run unplug_charger", no_args_is_help=True)

STATUS = {"success": 0, "failure": 1, "unknown": 3}


@app.command()
def run(
    name: Annotated[str, Argument(help="The name in the task's file.")],
    speed: Annotated[float | None, Option(help="From 0.05 to 1. By default, the launch's.")] = None,
    time_limit: Annotated[float | None, Option(help="Seconds an attempt, at speed 1. By default, the task's.")] = None,
    retries: Annotated[int, Option(help="Further attempts after a failure.")] = 0,
    home: Annotated[bool, Option("--home", help="First move to the task's home pose, and open the gripper.")] = False,
    namespace: Annotated[str, Option(help="The launch's namespace.")] = "",
    domain: Annotated[int | None, Option(help="The launch's ROS domain. By default, ROS_DOMAIN_ID.")] = None,
    wait: Annotated[float, Option(min=0, max=3600, help="Seconds to wait for the launch to appear.")] = 30,
    as_json: AsJson = False,
) -> None:
    """Run a task to its end. The arm moves. Exits 0 on success, 1 on failure, and 3 if the outcome is unknown.

    Example: ami task run unplug_charger --home --retries 2
    """
    require_ros()
    from ami_nodes.skills.client import TaskFeedback, run_task
    from ami_tools.common.progress import say

    said: set[str] = set()

    def show(feedback: TaskFeedback) -> None:
        for news in (feedback.state, *(f"warning: {warning}" for warning in feedback.warnings)):
            if (line := f"attempt {feedback.attempt}: {news}") not in said:
                said.add(line)
                say(line)

    result = run_task(
        name,
        speed=speed,
        time_limit=time_limit,
        retries=retries,
        home=home,
        on_feedback=show,
        namespace=namespace,
        domain=domain,
        wait=wait,
    )
    rollout = f"\nThe roll-out is {result.rollout}" if result.rollout else ""
    report(result._asdict(), f"{result.outcome}: {result.cause.rstrip('.')}.{rollout}", as_json)
    raise Exit(STATUS[result.outcome])
