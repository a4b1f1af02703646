"""The page that `ami learn` leaves in a bundle. It needs no other file."""

from collections.abc import Iterator
from html import escape
from pathlib import Path

import cv2
import numpy as np

from ami_core.policy.bundle import Bundle
from ami_core.sensors.images import to_base64
from ami_tools.data.inspection.check import Problem
from ami_tools.evaluation.trials.report import framed
from ami_tools.evaluation.trials.text import to_html
from ami_tools.learn.assessment import OVERFITTED, Assessment
from ami_tools.learn.saliency import Saliency
from ami_tools.learn.variation import SIDE, Variation

MAX_PROBLEMS = 50
MEASURES = {
    "position_mm": "position, mm",
    "rotation_deg": "rotation, °",
    "joints_deg": "joints, °",
    "width_mm": "gripper width, mm",
    "grip_timing_s": "timing of the grasp, s",
    "action": "action, in the dataset's units",
}
AMI_PARTS = {
    "normal": "It is a plain diffusion policy, with no part of AMI.",
    "invariant": "Of AMI, its graph holds the Invariant Net's encoder. It owes nothing to the mixing stage.",
    "mixing": "Its graph holds both of AMI's encoders, and the denoiser of the mixing stage.",
    "mixing distilled": "Of AMI, its graph holds the Invariant Net's encoder. It imitates the mixing stage.",
}


def write_page(
    path: Path,
    bundle: Bundle,
    candidates: dict[str, float],
    kept: tuple[str, ...],
    assessment: Assessment,
    variation: Variation,
    saliency: list[Saliency],
    problems: list[Problem],
) -> None:
    provenance = bundle.contract.provenance
    parts = [
        _paragraph(f"It was learnt from {provenance.episodes} episodes of '{provenance.task}'."),
        *_quality(assessment),
        *_variation(variation),
        *_saliency(saliency),
        *_judge(bundle),
        "<h2>What was kept</h2>",
        _paragraph(
            f"The policy is from the {kept[0]} stage{', distilled to one denoising step' * (len(kept) > 1)}. "
            f"{AMI_PARTS.get(' '.join(kept), AMI_PARTS[kept[0]])} The choice was made on the held-out episodes, by "
            "their error on recorded and on augmented images, in per cent of the actions' range:"
        ),
        to_html([["stage", *candidates], ["error", *(f"{100 * error:.2f}" for error in candidates.values())]]),
    ]
    if bundle.contract.network["landmarks"]:
        parts.append(_paragraph("Until its fingers close, it steers only by where it finds the place of the grasp."))
    if (zoom := bundle.contract.network["zoom"]) != 1:
        parts.append(_paragraph(f"It sees only the middle of the first camera's image, enlarged {zoom:.2g} times."))
    if problems:
        rows = [[problem.episode or "", problem.detail] for problem in problems[:MAX_PROBLEMS]]
        parts += [f"<h2>{len(problems)} problems in the data</h2>", to_html([["episode", "problem"], *rows])]
    path.write_bytes(framed("The learnt policy", "\n".join(parts)).encode("utf-8", "replace"))


def _quality(assessment: Assessment) -> Iterator[str]:
    unseen, seen = assessment.held_out.summary(), assessment.trained_on.summary()
    yield "<h2>How good is it?</h2>"
    yield _paragraph(
        f"These are the mean errors of its chunks in {assessment.held_out.episodes} episodes that it did not learn "
        "from. They should be well below those of standing still, though no policy can foresee a pause or a detour."
    )
    grid = [["error", "held-out episodes", "training episodes", "standing still"]]
    for name in (name for name in unseen if name in seen):
        errors = (unseen[name]["policy"], seen[name]["policy"], unseen[name]["still"])
        grid.append([MEASURES[name], *(f"{error:.3g}" for error in errors)])
    yield to_html(grid)
    yield "<p class=caveat>Errors add up once the policy drives, so only trials tell its success rate.</p>"
    yield "<h2>Would more demonstrations help?</h2>"
    gap = f"Its error on held-out episodes is {assessment.gap:.1f} times that on its training episodes"
    if assessment.more_data_helps:
        yield _paragraph(f"Probably. {gap}, so it has learnt what is peculiar to them.")
    else:
        yield _paragraph(f"More of the same probably would not. {gap}. Train for longer, or vary what is listed below.")
    yield _paragraph(f"This is a rule of thumb, which advises more data above {OVERFITTED:g} times.")


def _variation(variation: Variation) -> Iterator[str]:
    yield "<h2>What did the demonstrations never vary?</h2>"
    if variation.moments:
        yield _paragraph(
            "Each pair shows one episode, and the mean of all of them at the same moment. Whatever is sharp in the "
            "mean was always in the same place in the camera's view, and the policy may rely on that. If an object's "
            "surroundings are sharp as the fingers close, the object was never anywhere else among them."
        )
        yield "<div class='row large'>"
        for moment in variation.moments:
            yield _figure(moment.example, f"{moment.camera}, {moment.name}: one episode")
            yield _figure(moment.mean, f"{moment.camera}, {moment.name}: the mean of all")
        yield "</div>"
    rows = [[s.name, f"{s.size:.1f} {s.unit}", "never varied" if s.never_varied else ""] for s in variation.spreads]
    if rows:
        yield to_html([["between episodes", "spread of nine in ten", ""], *rows])


def _saliency(saliency: list[Saliency]) -> Iterator[str]:
    if saliency:
        yield "<h2>Where does it look?</h2>"
        yield _paragraph(
            "These images are from a held-out episode, at the size that the policy sees. Red marks where hiding a "
            "square changes its chunk most. It should lie on the object and the fingers."
        )
    for each in saliency:
        yield "<div class=row>"
        yield from (_figure(_overlaid(*pair), each.camera) for pair in zip(each.images, each.heat, strict=True))
        yield "</div>"
        yield _paragraph(
            f"Hiding the hottest square changes the held-out error by {each.hottest:+.0%}, and hiding one at random "
            f"by {each.random:+.0%}."
        )


def _judge(bundle: Bundle) -> Iterator[str]:
    yield "<h2>Does it know when it is done?</h2>"
    if judge := bundle.contract.judge:
        holding = " It never calls the task done with an empty gripper." * judge.ends_holding
        caveat = " Its end looks like an earlier moment, so a success means only that the motion ran its course."
        stages = caveat if judge.stage_seconds else ""
        yield _paragraph(
            f"Yes, it stops the arm when it judges the task done or failed.{holding} Its thresholds are from "
            f"{judge.episodes} episodes, so it may warn falsely in one of {judge.episodes + 1} like them.{stages}"
        )
    else:
        yield _paragraph(
            "No, it runs until its time limit. A judge needs ten whole, successful demonstrations whose end it can see."
        )


def _overlaid(image: np.ndarray, heat: np.ndarray) -> np.ndarray:
    weight = 0.7 * cv2.resize(heat, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC).clip(0, 1)[..., None] ** 2
    grey = cv2.cvtColor(cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC), cv2.COLOR_RGB2GRAY)
    return ((1 - weight) * grey[..., None] + weight * (255, 0, 0)).astype(np.uint8)


def _figure(image: np.ndarray, caption: str) -> str:
    source = f"data:image/jpeg;base64,{to_base64(image)}"
    return f'<figure><img alt="" src="{source}"><figcaption>{escape(caption)}</figcaption></figure>'


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"
