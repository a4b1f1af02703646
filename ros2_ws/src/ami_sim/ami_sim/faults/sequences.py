"""The Hypothesis state machine that mixes commands, chunks, operator input and faults."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from ami_core.control.chunks import Chunk
from ami_core.robot import Robot
from ami_sim.faults.sequence_world import World

STEPS = 14
PAUSES = st.sampled_from([0.002, 0.014, 0.04, 0.1, 0.17, 0.3, 0.6])
OUTAGES = st.sampled_from([0.04, 0.08, 0.12, 0.2, 0.28, 0.36, 0.45, 0.7, 1.2])
SHARES = st.sampled_from([0.0, -1, 1, -0.4, 0.4, -0.02, 0.1])
TWISTS = st.tuples(*[SHARES] * 6).map(lambda shares: np.multiply(shares, [0.4, 0.4, 0.4, 0.6, 0.6, 1.4]))


@dataclass
class Findings:
    sequences: int = 0
    seconds: float = 0.0
    events: Counter[str] = field(default_factory=Counter)
    sizes: dict[str, float] = field(default_factory=dict)
    """The worst of each kind that cannot be prevented."""
    violations: list[str] = field(default_factory=list)


class Sequence(RuleBasedStateMachine):
    def __init__(self, robot: Robot, findings: Findings) -> None:
        super().__init__()
        self._robot, self._findings = robot, findings
        self._world: World | None = None

    @property
    def world(self) -> World:
        assert self._world is not None
        return self._world

    @initialize(controller_state=st.booleans(), slow=st.booleans(), back_off=st.sampled_from([0.02, 0.0]), twist=TWISTS)
    def launch(self, controller_state: bool, slow: bool, back_off: float, twist: np.ndarray) -> None:
        changes = {"back_off": back_off} | ({"tcp_speed": 0.2, "tcp_turn_rate": 1.0} if slow else {})
        limits = self._robot.limits.model_copy(update=changes)
        self._world = World(self._robot.model_copy(update={"limits": limits}), controller_state)
        self._scale = 0.25 if slow else 1.0
        self._move(twist)

    @rule(twist=TWISTS, by_operator=st.booleans(), pause=PAUSES)
    def steer(self, twist: np.ndarray, by_operator: bool, pause: float) -> None:
        world = self.world
        if world.by_operator and not by_operator:
            world.command(lambda: world.executor.let_go(world.now))
        world.by_operator = by_operator
        self._move(twist)
        self._then("chunks", pause)

    @rule(distance=st.sampled_from([0.09, -0.09, 0.14, 0.3, np.nan]), axis=st.integers(0, 2), pause=PAUSES)
    def odd_chunk(self, distance: float, axis: int, pause: float) -> None:
        """Send a chunk whose steps all lie at one pose, `distance` metres from the TCP."""
        world = self.world
        targets = np.tile(world.executor.kinematics.forward(world.joints), (8, 1, 1))
        targets[:, axis, 3] += distance
        world.twist = None
        world.command(
            lambda: world.executor.submit(Chunk(world.now, 0.1 * np.arange(2, 10), targets, np.zeros(8)), world.now)
        )
        self._then("odd chunk", pause)

    @rule(service=st.sampled_from(["start", "home", "stop", "reset"]), insist=st.booleans(), pause=PAUSES)
    def call(self, service: str, insist: bool, pause: float) -> None:
        """An insistent caller stops and resets, and then tries until the first moment at which it is allowed."""
        world, executor = self.world, self.world.executor
        if service in ("stop", "reset"):
            world.command(getattr(executor, service))
            world.command(world.tick)
            if service == "stop":
                self._expect_rest("stop")
        else:
            self._begin(lambda: getattr(executor, service)(world.now), insist)
        self._then(service, pause)

    @rule(twist=TWISTS, taps=st.integers(1, 4), pause=PAUSES)
    def jog(self, twist: np.ndarray, taps: int, pause: float) -> None:
        for _ in range(taps):
            self._begin(lambda: self.world.executor.jog(twist, self.world.now), insist=True)
            self._then("jog", pause)

    @rule(pause=PAUSES)
    def emergency_stop(self, pause: float) -> None:
        world = self.world
        world.command(lambda: world.executor.emergency_stop(True))
        world.command(world.tick)
        self._expect_rest("an e-stop")
        self._then("e-stop", pause)
        world.command(lambda: world.executor.emergency_stop(False))

    @rule(seconds=OUTAGES, states_too=st.booleans(), twist=st.none() | TWISTS, pause=PAUSES)
    def lose_messages(self, seconds: float, states_too: bool, twist: np.ndarray | None, pause: float) -> None:
        world = self._in_motion()
        world.lose_until = world.age + seconds
        if states_too:
            self._drop_states(seconds)
        if twist is not None:
            world.twist = self._scale * twist
        self._then("lost messages", pause)

    @rule(seconds=OUTAGES, pause=PAUSES)
    def lose_states(self, seconds: float, pause: float) -> None:
        self._drop_states(seconds)
        self._then("lost states", pause)

    @rule(seconds=st.sampled_from([0.01, 0.025]) | OUTAGES, pause=PAUSES)
    def delay_message(self, seconds: float, pause: float) -> None:
        self._in_motion().next_delay = seconds
        self._then("late message", pause)

    @rule(pause=PAUSES)
    def repeat_message(self, pause: float) -> None:
        self.world.run_until_in_flight()
        self.world.run(0.01)
        self.world.repeat_message()
        self._then("repeated message", pause)

    @rule(seconds=OUTAGES, before_publishing=st.booleans(), pause=PAUSES)
    def stall(self, seconds: float, before_publishing: bool, pause: float) -> None:
        world = self._in_motion()
        if before_publishing:
            world.stall_before_publishing = seconds
            world.run(0.05)
            world.stall_before_publishing = 0.0
        else:
            world.stall_until = max(world.stall_until, world.age + seconds)
        world.checker.excuse_until(world.stall_until)
        self._then("stall", pause)

    @rule(
        seconds=st.sampled_from([-3600, -2, -0.3, -0.08, 0.08, 0.3, 2, 3600]),
        whose=st.sampled_from(["both", "both", "ours", "the driver's"]),
        in_flight=st.booleans(),
        pause=PAUSES,
    )
    def step_clock(self, seconds: float, whose: str, in_flight: bool, pause: float) -> None:
        """A clock that stepped alone is set right again after a second."""
        world = self._in_motion()
        if world.our_clock + seconds < 100:
            return
        world.run_until_in_flight() if in_flight else world.run(pause)
        ours, drivers = (0 if whose == other else seconds for other in ("the driver's", "ours"))
        world.step_clocks(ours, drivers)
        if seconds < 0:
            self._expect_rest("a backward clock step")
        self._then("clock step", pause)
        if whose != "both":
            world.run(1)
            world.step_clocks(-ours, -drivers)

    @rule(earlier=st.sampled_from([0.003, 0, 0.5, -0.003]), error=st.sampled_from([0.8, 0.05, -0.004]), pause=PAUSES)
    def stray_state(self, earlier: float, error: float, pause: float) -> None:
        """Deliver a wrong joint state, as a second publisher would, and call `start` at once."""
        world = self.world
        world.report(world.joints + error, earlier)
        self._begin(lambda: world.executor.start(world.now), insist=False)
        self._then("stray state", pause)

    @rule(joint=st.integers(0, 5), speed=st.sampled_from([0.3, -0.3, 0.01]), stalled=st.booleans(), pause=PAUSES)
    def freedrive(self, joint: int, speed: float, stalled: bool, pause: float) -> None:
        """Stop the robot's program, and guide the resting arm by hand. A stalled executor misses the stop."""
        world, interlocks = self.world, self.world.executor.interlocks
        if stalled:
            world.stall_until = world.age + 1.2
            world.checker.excuse_until(world.stall_until)
        else:
            interlocks.program_running = False
        world.run(0.7)
        world.checker.clear_rests()
        world.freedrive(speed * np.eye(6)[joint], 0.4)
        interlocks.program_running = True
        self._then("freedrive", pause)

    @precondition(lambda self: self.world.surface == -np.inf)
    @rule(stiffness=st.sampled_from([3e3, 2e4]), speed=st.sampled_from([0.03, 0.1, 0.3]), pause=PAUSES)
    def meet_obstacle(self, stiffness: float, speed: float, pause: float) -> None:
        world = self.world
        world.surface, world.stiffness = world.height - 0.003, stiffness
        self._move(np.array([0, 0, -speed, 0, 0, 0]))
        self._then("contact", 0.5 + pause)

    def teardown(self) -> None:
        """Stop the executor, and check the whole record."""
        if self._world is None:
            return
        world, findings = self._world, self._findings
        world.command(world.executor.stop)
        self._expect_rest("the last stop")
        world.run(max(world.lose_until, world.states_lost_until, world.age) - world.age + 1)
        violations = world.checker.violations()
        findings.sequences, findings.seconds = findings.sequences + 1, findings.seconds + world.age
        for kind, size in world.checker.sizes.items():
            findings.sizes[kind] = max(findings.sizes.get(kind, 0), size)
        assert not violations, "; ".join(violations)

    def _in_motion(self) -> World:
        """Faults of the stream mean little to an idle arm, so start it if it has stopped."""
        if self.world.executor.state.value in ("idle", "faulted") and self.world.twist is not None:
            self._move(self.world.twist / self._scale)
        return self.world

    def _move(self, twist: np.ndarray) -> None:
        world = self.world
        world.twist = self._scale * twist
        if world.executor.state.value not in ("running", "holding"):
            self._begin(lambda: world.executor.start(world.now), insist=True)
            world.run(0.35)

    def _begin(self, action: Callable[[], None], insist: bool) -> None:
        world, executor = self.world, self.world.executor
        if insist:
            world.command(executor.stop)
        for _ in range(100 if insist else 1):
            world.command(executor.reset if insist else lambda: None)
            before = executor.state
            world.command(action)
            if executor.state is not before:
                world.checker.clear_rests()
                return
            world.run(0.01)

    def _drop_states(self, seconds: float) -> None:
        self.world.states_lost_until = self.world.age + seconds
        self.world.checker.excuse_until(self.world.states_lost_until)

    def _expect_rest(self, why: str) -> None:
        self.world.checker.expect_rest(self.world.age, why)

    def _then(self, event: str, pause: float) -> None:
        self._findings.events[event] += 1
        self.world.run(pause)


def play(robot: Robot, sequences: int, random_seed: int) -> Findings:
    """Play random sequences until one breaks a limit. That one is reported with its steps."""
    findings = Findings()
    seeded: Any = seed(random_seed)(lambda: Sequence(robot, findings))
    options = settings(
        max_examples=sequences,
        stateful_step_count=STEPS,
        deadline=None,
        database=None,
        derandomize=False,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
    )
    try:
        run_state_machine_as_test(seeded, settings=options)
    except AssertionError as error:
        findings.violations.append("\n".join([str(error), *getattr(error, "__notes__", ())]))
    return findings
