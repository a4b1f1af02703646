import numpy as np
import pytest

from ami_tools.common.timing import processor


def test_the_imu_benchmark_learns_what_people_share(ami, tmp_path):
    rng, exercise = np.random.default_rng(0), np.tile([0, 1], 2)
    samples = np.vstack([rng.normal(size=(512, 3)) * (1 + 3 * label) for label in exercise])
    np.savez(
        tmp_path / "watch.npz",
        samples=samples,
        recording_ends=512 * np.arange(1, 5),
        exercise=exercise,
        subject=[1, 1, 2, 2],
    )
    forms = ami("bench", "drip", tmp_path, "--steps=30", "--workers=1", "--json").json()["forms"]
    assert len(forms) == 7 and all(form["people"] == 2 for form in forms) and forms[0]["accuracy"] > 0.9
    (tmp_path / "watch.npz").write_text("samples\n1,2\n")
    assert "must hold samples" in ami("bench", "drip", tmp_path).refusal()


@pytest.mark.parametrize(("flags", "vectors"), [("avx2 avx512f", "AVX-512"), ("avx avx2", "AVX2"), ("avx", "no AVX2")])
def test_a_benchmark_names_the_processors_generation_and_vectors(tmp_path, flags, vectors):
    (cpuinfo := tmp_path / "cpuinfo").write_text(
        f"cpu family\t: 25\nmodel\t\t: 1\nmodel name\t: AMD EPYC\nflags\t\t: {flags}\npower management:\n"
    )
    assert processor(cpuinfo) == f"AMD EPYC (family 25, model 1, {vectors})"
