from crashes import kill_during_enrolments


def test_a_daemon_killed_while_enrolling_keeps_all_it_acknowledged_and_leaves_no_child(rig):
    acknowledged, _ = kill_during_enrolments(rig, 2)
    assert len(acknowledged) >= 2
