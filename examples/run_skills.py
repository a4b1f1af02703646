"""Run two skills in turn, each from its home pose and with retries, as a step of a larger application would.

Launch ami first. The simulator lays out only one task's scene, so there the second skill is the first again:

    ami run unplug_charger autostart:=false domain:=42
    ROS_DOMAIN_ID=42 python examples/run_skills.py unplug_charger unplug_charger
"""

import sys

import ami


def show(feedback: ami.TaskFeedback) -> None:
    for warning in feedback.warnings:
        print(f"attempt {feedback.attempt}: {warning}", file=sys.stderr)


def main(skills: list[str]) -> int:
    for skill in skills:
        result = ami.run_task(skill, home=True, retries=2, on_feedback=show)
        print(f"{skill}: {result.outcome} after {result.attempts} attempt(s): {result.cause}")
        if result.outcome != "success":  # The next skill would begin in a scene that it does not expect.
            return 1
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:] or ["unplug_charger"]))
    except ami.AmiError as error:
        sys.exit(f"error: {error}")
