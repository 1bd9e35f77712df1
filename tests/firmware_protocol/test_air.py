import pytest

from firmware_protocol import AirProfile
from tests.firmware_protocol.samples import FAST, named


@pytest.mark.parametrize(**named("airtimes"))
def test_vectors(vector):
    profile, size = AirProfile(**vector["profile"]), vector["bytes"]
    assert (profile.airtime_us(size), profile.spacing_ms(size, size)) == (
        vector["airtime_us"],
        vector["spacing_ms"],
    )


@pytest.mark.parametrize(
    ("spreading_factor", "airtimes_us", "sensitivity_dbm"),
    [
        (7, [46_336, 71_936, 118_016, 399_616], -123),
        (9, [164_864, 246_784, 390_144, 1_250_304], -129),
        (11, [577_536, 987_136, 1_560_576, 5_001_216], -133),
        (12, [1_155_072, 1_810_432, 2_793_472, 9_019_392], -136),
    ],
)
def test_physics_agrees_with_semtech(spreading_factor, airtimes_us, sensitivity_dbm):
    profile = AirProfile(spreading_factor=spreading_factor)
    assert [profile.airtime_us(size) for size in (13, 32, 64, 255)] == airtimes_us
    assert profile.sensitivity_dbm == pytest.approx(sensitivity_dbm, abs=1.1)


@pytest.mark.parametrize(
    ("profile", "duty_cycle"),
    [
        (AirProfile(), 0.01),
        (AirProfile(864_000_000), 0.001),
        (AirProfile(869_525_000, 7, 250_000, 27), 0.1),
        (AirProfile(869_850_000, tx_power_dbm=8), 0.01),
        (FAST, 1),
    ],
)
def test_the_sub_band_follows_channel_and_power(profile, duty_cycle):
    assert profile.sub_band().duty_cycle == duty_cycle
    assert profile.shortest_interval_s(64) >= profile.airtime_s(64) / duty_cycle


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"frequency_hz": 868_000_000}, "no one EU868 sub-band"),
        ({"bandwidth_hz": 250_000}, "no one EU868 sub-band"),
        ({"frequency_hz": 915_000_000}, "no one EU868 sub-band"),
        ({"tx_power_dbm": 15}, "14 dBm at most"),
        ({"frequency_hz": 864_000_000, "spreading_factor": 12}, "most of an hour's airtime"),
        ({"spreading_factor": 6}, "spreading_factor"),
        ({"frequency_hz": 868.1e6}, "frequency_hz"),
    ],
)
def test_what_is_unlawful_or_impossible_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        AirProfile(**settings).shortest_interval_s(104)
