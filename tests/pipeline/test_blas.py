from threadpoolctl import threadpool_info, threadpool_limits

from depthgate import Recogniser
from depthgate.default.matching import likelihood


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if "scipy_openblas" in library["filepath"]}


def test_a_frame_is_worked_on_with_one_thread_and_the_callers_limit_comes_back(default_method, scan_of, monkeypatch):
    seen, cholesky = set(), likelihood.cholesky
    monkeypatch.setattr(likelihood, "cholesky", lambda *given: seen.update(blas_threads()) or cholesky(*given))
    with threadpool_limits(2):
        recogniser = Recogniser(default_method)
        recogniser.enroll("Ann", [scan_of(0).frame])
        recogniser.identify(scan_of(0).frame)
        assert (seen, blas_threads()) == ({1}, {2})
