from datetime import UTC, datetime, timedelta

from roost.workspaces.snapshots import Checkpoint, retained

START = datetime(2030, 1, 1, tzinfo=UTC)
MONTH = timedelta(days=30)


def test_thinning_again_and_again_keeps_the_latest_the_hourly_and_the_daily():
    kept = []
    for minutes in range(0, 40 * 24 * 60, 20):
        at = START + timedelta(minutes=minutes)
        kept.append(Checkpoint(str(minutes), "safety" if minutes == 28_820 else "tool_call", at))
        if minutes % 300 == 0:
            ids = retained(kept, at, 5, MONTH)
            kept = [each for each in kept if each.id in ids]
    ids = retained(kept, at, 5, MONTH)
    times = [each.created_at for each in kept if each.id in ids]
    assert "28820" in ids
    assert times[-5:] == [at - timedelta(minutes=20 * back) for back in range(4, -1, -1)]
    assert {START + timedelta(days=day) for day in range(11, 39)} <= set(times)
    assert {START + timedelta(days=39, hours=hour) for hour in range(24)} <= set(times)
    assert at - times[0] < MONTH
    assert len(times) < 5 + 25 + 31 + 1
