from support.simulating import PROGRAMS, simulate


def test_a_program_holds_the_hosts_tiling_api_and_its_kernel():
    run = simulate(PROGRAMS / "tiling_api.asc")
    # 3 / sqrt(3 * 3 + 7) * 3, in the last column of the last row.
    assert (run.reason, run.faults, run.stdout) == ("", (), "160 96 2.25\n")
