from functools import cache
from itertools import combinations_with_replacement

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, multinomial

from ami_core.episodes.task import FACTORS
from ami_core.episodes.trials.study import Condition, Result, StudiedPolicy, Trial
from ami_tools.evaluation.trials.findings import ConditionResult, ResultTable, compare
from ami_tools.evaluation.trials.statistics import Duel, holm, paired_difference, paired_margins, ranks_above, wilson

counts = st.integers(0, 300)


@given(counts, counts)
def test_intervals_and_tests_match_scipys(wins, losses):
    exact = binomtest(wins, wins + losses + 1)
    np.testing.assert_allclose(wilson(wins, wins + losses + 1), exact.proportion_ci(method="wilson"), atol=1e-12)
    assert Duel(wins, losses + 1, 1000).p == pytest.approx(exact.pvalue, rel=1e-9)


def test_nine_of_ten_means_60_to_98_percent():
    assert np.round(wilson(9, 10), 2).tolist() == [0.6, 0.98]


def test_holms_correction_steps_down_and_keeps_the_order():
    np.testing.assert_allclose(holm([0.04, 0.01, 0.03, 0.005, 0.9]), [0.09, 0.04, 0.09, 0.025, 0.9])


def test_only_scenes_that_both_policies_met_count():
    assert Duel.of(paired_margins({1: 1, 2: 0, 3: 1, 4: 1}, {1: 0, 2: 1, 3: 1, 5: 0})) == (1, 1, 3)


def studies(rng, edge, count, seeds=60):
    """Of two policies, whose luck with a placement carries over to every factor."""
    endings = [Result(trial=Trial(policy=0, condition=0, seed=0), ending=ending) for ending in ("missed", "success")]
    conditions = {Condition(name=name, level="hard", factors=(name,)): None for name in FACTORS}
    for _ in range(count):
        table = ResultTable("", "", {name: StudiedPolicy(name=name, sha256="") for name in "ab"}, conditions)
        for policy, bonus in (("a", edge), ("b", 0)):
            chances = rng.beta(0.5, 0.5, seeds) + bonus
            for condition in conditions:
                won = (rng.random(seeds) < chances).tolist()
                table.cells[condition, policy] = ConditionResult(
                    {seed: endings[success] for seed, success in enumerate(won)}
                )
        yield {comparison.winner for comparison in compare([table])} - {None}


def test_equal_policies_win_falsely_in_at_most_5_percent_of_reports():
    rng = np.random.default_rng(0)
    false_wins = np.mean([bool(winners) for winners in studies(rng, 0, 1000)])
    print(f"false wins: {false_wins:.1%}")
    assert false_wins <= 0.05
    assert np.mean([winners == {"a"} for winners in studies(rng, 0.4, 50)]) > 0.9


@pytest.mark.parametrize(("seen", "family"), [(Duel(3, 1, 10), 1), (Duel(12, 7, 100), 6), (Duel(3, 0, 10), 30)])
def test_the_further_trials_give_about_the_power_that_is_promised(seen, family):
    scenes, shares = seen.scenes + seen.more_needed(family), np.divide(seen[:2], seen.scenes)
    draws = np.random.default_rng(0).multinomial(scenes, [*shares, 1 - shares.sum()], 600)
    assert 0.76 < np.mean([family * Duel(wins, losses, scenes).p <= 0.05 for wins, losses, _ in draws]) < 0.86


@cache
def every_outcome(scenes, conditions):
    """The count of each margin, and the interval, for all that a run of this size can give."""
    runs = list(combinations_with_replacement(range(-conditions, conditions + 1), scenes))
    counts = [np.bincount(np.add(run, conditions), minlength=2 * conditions + 1) for run in runs]
    return np.array(counts), np.array([paired_difference(run, conditions)[1:] for run in runs])


def coverage(scenes, conditions, shares):
    """The exact chance that the interval holds the true difference, if each margin has its share of all scenes."""
    counts, intervals = every_outcome(scenes, conditions)
    truth = shares @ np.linspace(-1, 1, len(shares))
    return multinomial.pmf(counts, scenes, shares) @ ((intervals[:, 0] <= truth) & (truth <= intervals[:, 1]))


@pytest.mark.parametrize(
    ("scenes", "conditions"), [*((scenes, 1) for scenes in (1, 2, 3, 4, 5, 6, 8, 10, 20)), (8, 2), (5, 3), (3, 5)]
)
def test_a_paired_difference_covers_the_true_one_in_95_percent_of_runs(scenes, conditions):
    """Equal policies have symmetric margins. Sparse shares give the hard cases, such as rare large margins."""
    rng, size = np.random.default_rng(0), 2 * conditions + 1
    unequal = (np.vstack([rng.dirichlet([sparseness] * size, 40) for sparseness in (0.1, 1)]) + 1e-6) / (
        1 + size * 1e-6
    )
    assert min(coverage(scenes, conditions, shares) for shares in (unequal + unequal[:, ::-1]) / 2) >= 0.95
    assert min(coverage(scenes, conditions, shares) for shares in unequal) >= 0.95


def test_a_paired_difference_narrows_to_the_normal_interval():
    margins = np.random.default_rng(0).integers(-2, 4, 4000)
    mean, low, high = paired_difference(margins, 5)
    assert [mean - low, high - mean] == pytest.approx([1.96 * np.std(margins / 5) / np.sqrt(4000)] * 2, rel=0.04)


def test_ranking_counts_a_tie_as_half():
    assert (ranks_above([3, 4], [1, 2]), ranks_above([1], [2]), ranks_above([2, 3], [2])) == (1, 0, 0.75)
