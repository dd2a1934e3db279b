from tests.soak.pair import PairCampaign


def test_a_pair_pages_through_a_kill_a_freeze_and_a_cut(tmp_path):
    with PairCampaign(tmp_path, seed=1, rounds=4, takeover_after=2, pause=1.5) as campaign:
        campaign.play("freeze standby", is_long=False)
        campaign.play("kill primary")
        campaign.play("cut")
        campaign.play("freeze primary")
        campaign.stop_writing()
        campaign.verify()
