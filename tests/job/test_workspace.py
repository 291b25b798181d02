from shardline.job.workspace import workspace


def test_a_killed_jobs_folder_is_removed_and_a_running_jobs_is_not(tmp_path):
    with workspace(tmp_path) as running:
        killed = tmp_path / "jobs/killed"
        (killed / "source").mkdir(parents=True)
        with workspace(tmp_path):
            assert running.exists()
            assert not killed.exists()
