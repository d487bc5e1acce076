"""From events, as people have them, to the ViT's tokens."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecojet import FrameError, ModelError
from ecojet.events import NO_EVENTS, Size, joined
from ecojet.events.cells import Cells
from ecojet.events.columns import Reader
from ecojet.events.patches import Patches, Pruning, picture_of
from ecojet.model.event_format import EventFormat
from event_helpers import CLIP_US, SENSOR, TONIC, moving, rows_of, structured

CLIP = moving("good", np.random.default_rng(0))
COLUMNS = {"t": CLIP.t, "x": CLIP.x, "y": CLIP.y, "p": CLIP.on}
UNIX_US = 1_633_953_690_975_950


def events_of(*rows):
    return Reader().read(dict(zip("txyp", np.array(rows).T, strict=True)))


def grid_of(source, sensor=SENSOR):
    return Cells.of(Reader().read(source), sensor).voxel_grid(9)


def test_a_grid_computed_by_hand():
    # The channels lie 100 us apart.
    grid = grid_of(
        events_of((1000, 0, 0, 1), (1125, 1, 0, 1), (1150, 1, 0, 0), (1475, 2, 1, 0), (1800, 2, 1, 1)), Size(3, 2)
    )
    expected = np.zeros((2, 3, 9))
    expected[0, 0, 0] = 1
    expected[0, 1, 1:3] = 0.75 - 0.5, 0.25 - 0.5
    expected[1, 2, [4, 5, 8]] = -0.25, -0.75, 1
    assert np.array_equal(grid, expected)


@pytest.mark.parametrize("rows", [[(7, 1, 1, 1)], [(7, 1, 1, 1), (7, 1, 1, 1), (7, 1, 1, 0)]])
def test_one_event_or_one_timestamp_lies_in_the_first_channel(rows):
    grid = grid_of(events_of(*rows))
    assert (grid[1, 1, 0], np.count_nonzero(grid)) == (1, 1)


@pytest.mark.host
def test_the_grid_is_tonics():
    """It spreads the window over one more channel than it returns."""
    from tonic.functional import to_voxel_grid_numpy

    long_clip = joined([moving("flat", np.random.default_rng(seed), seed * CLIP_US) for seed in range(20)])
    theirs = to_voxel_grid_numpy(structured(long_clip), (*SENSOR, 2), 8)[:, 0].transpose(1, 2, 0)
    assert np.abs(theirs).max() > 10
    assert np.allclose(grid_of(long_clip)[..., :8], theirs, atol=0.02)


@pytest.mark.parametrize(
    "source",
    [
        structured(CLIP),
        structured(CLIP, np.dtype([("x", "u2"), ("y", "u2"), ("p", "i2"), ("t", "i8")], align=True)),
        structured(CLIP, [("t", ">u8"), ("x", ">i2"), ("y", ">i2"), ("p", "?")]),
        structured(CLIP)[np.random.default_rng(0).permutation(len(CLIP))],
        {"timestamp": CLIP.t, "X": CLIP.x, "Y": CLIP.y, "polarity": CLIP.on.astype("i1")},
        {**COLUMNS, "p": 2 * CLIP.on - 1},
        {**COLUMNS, "t": CLIP.t + UNIX_US},
        {**COLUMNS, "t": (CLIP.t + UNIX_US) * 1000},
        {**COLUMNS, "t": (CLIP.t + UNIX_US) / 1e6},
        {**COLUMNS, "t": (CLIP.t / 1e6).astype("f4")},
        {**COLUMNS, "t": CLIP.t.astype(float), "x": CLIP.x.astype(float)},
        {"time (ms)": CLIP.t / 1e3, "x": CLIP.x.tolist(), "y": CLIP.y, "on": CLIP.on},
        np.stack([CLIP.t / 1e6, CLIP.x, CLIP.y, CLIP.on], axis=1),
        np.stack([CLIP.x, CLIP.y, CLIP.t, 2 * CLIP.on - 1], axis=1),
        np.stack([CLIP.x, CLIP.y, CLIP.on, CLIP.t], axis=1),
    ],
)
def test_every_way_to_write_the_same_events_gives_the_same_grid(source):
    assert Reader().read(source).span_us == CLIP_US - 1
    assert np.array_equal(grid_of(source), grid_of(CLIP))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({**COLUMNS, "p": CLIP.on + 1}, "polarities 1, 2"),
        ({**COLUMNS, "p": np.arange(len(CLIP)) % 3 - 1}, "polarities -1, 0, 1"),
        ({**COLUMNS, "x": CLIP.x.astype(int) - 20}, "x = -"),
        ({**COLUMNS, "y": CLIP.y + 0.5}, "no whole pixel"),
        ({**COLUMNS, "y": CLIP.y[1:]}, "of one length"),
        ({**COLUMNS, "t": np.where(CLIP.on, np.nan, 1.5)}, "not a number"),
        ({**COLUMNS, "t": np.full(len(CLIP), 2**64 - 1, np.uint64)}, "too large"),
        ({**COLUMNS, "t": (CLIP.t / 1e6 + 1.6e9).astype("f4")}, "float32, which rounds"),
        ({**COLUMNS, "t": CLIP.t + 0.5}, "name the column t_s, t_ms"),
        ({"t": CLIP.t, "x": CLIP.x, "y": CLIP.y}, "no column p"),
        (np.zeros((32, 40), np.uint8), r"shape \(32, 40\)"),
        (np.array([[5, 6, 7, 1]]), "which column is the time"),
        ("clip.bin", "read_events reads a file"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(source, cause):
    with pytest.raises(FrameError, match=cause):
        Reader().read(source)


@given(st.lists(st.tuples(st.integers(0, 10**7), st.integers(0, 4), st.integers(0, 3), st.integers(0, 1)), min_size=1))
def test_each_event_adds_its_polarity_in_all_whatever_the_order(rows):
    grid, net = grid_of(events_of(*rows), Size(5, 4)), np.zeros((4, 5))
    for _, x, y, on in rows:
        net[y, x] += 2 * on - 1
    assert np.array_equal(grid.sum(axis=2), net)
    assert np.array_equal(grid, grid_of(events_of(*rows[::-1]), Size(5, 4)))


@pytest.mark.parametrize(
    ("sensor", "size"),
    [((34, 34), (192, 192)), ((346, 260), (240, 180)), ((90, 300), (58, 192)), ((1280, 720), (240, 135))],
)
def test_the_resize_keeps_the_aspect_and_is_opencvs(sensor, size, rng):
    events = np.zeros(5000, TONIC)
    events["x"], events["y"], events["t"] = (rng.integers(limit, size=5000) for limit in (*sensor, 1000))
    cells = Cells.of(Reader().read(events), Size(*sensor))
    grid, picture = cells.voxel_grid(9), picture_of(cells)
    assert grid.sum() == -5000
    assert np.allclose(picture, np.dstack([cv2.resize(grid[..., each], size) for each in range(9)]), atol=1e-3)


def test_tokens_computed_by_hand():
    picture = np.zeros((32, 40, 9), np.float32)  # 2 x 3 patches, from column 6 and row 5 of the frame
    picture[:16, :8] = 1
    picture[16:, 32:] = 3
    picture[0, 16, 0], picture[0, 17, 0] = 1, 3
    patches = Patches(picture)
    assert patches.ratios.tolist() == [0.5, 2 / 2304, 0, 0, 0, 0.5]
    values, positions = patches.pruned(Pruning(0.35))
    assert positions.tolist() == [5 * 15 + 6, 6 * 15 + 8]
    by_pixel = values.reshape(2, 16, 16, 9)  # the mean is 2 and sigma is 1, which is 24 levels
    assert [np.unique(each).tolist() for each in (*by_pixel[:, :, :8], by_pixel[:, :, 8:])] == [[-24], [24], [0]]

    def kept(*settings, **named):
        return len(patches.pruned(Pruning(*settings, **named)).positions)

    assert [kept(0), kept(0.5), kept(0.35, 3), kept(0.35, 50), kept(0, 1, 2), kept(whole_frame=True)] == [
        3,
        1,
        3,
        3,
        2,
        180,
    ]


def test_an_empty_window_still_has_a_token_and_is_unfamiliar():
    format = EventFormat(SENSOR, CLIP_US, CLIP_US)
    values, positions = Patches(picture_of(format.cells(NO_EVENTS))).pruned(Pruning(0.35))
    assert (values.shape, len(positions), values.any()) == ((1, 2304), 1, False)
    assert not format.is_familiar(format.cells(NO_EVENTS))


def test_a_hot_pixel_changes_nothing_even_where_it_stretches_the_window():
    hot = events_of(*((t, 39, 0, 1) for t in range(-5000, CLIP_US, 50)))
    quiet = CLIP[(CLIP.x != 39) | (CLIP.y != 0)]
    cells = EventFormat(SENSOR, CLIP_US, CLIP_US, hot_events=100).cells(joined([quiet, hot]))
    assert np.array_equal(cells.voxel_grid(9), grid_of(quiet))


def test_a_busy_region_is_no_hot_pixel():
    glint = events_of(*((t, 5 + t % 2, 5, 1) for t in range(1000)))
    assert len(EventFormat(SENSOR, CLIP_US, CLIP_US, hot_events=100).cells(glint).t) == 1000


def test_the_count_image():
    image = Cells.of(events_of((0, 0, 0, 1), (1, 0, 0, 1), (2, 0, 0, 0), *[(3, 1, 0, 0)] * 3), Size(2, 1)).count_image(
        100
    )
    assert image.tolist() == [[[200, 100, 0], [0, 255, 0]]]


def test_another_sensor_is_refused():
    format = EventFormat(Size(34, 34), CLIP_US, CLIP_US)
    with pytest.raises(FrameError, match="sensor of 40x32, but the model was trained on 34x34"):
        format.cells(CLIP)
    with pytest.raises(FrameError, match="as far out as 40x"):
        format.cells(Reader().read(structured(CLIP)))
    assert rows_of(Reader().read(structured(CLIP))) == rows_of(CLIP)


@pytest.mark.parametrize("settings", [(35,), (float("nan"),), ("0.3",), (0.1, 1, 0), (0.1, 1, 181)])
def test_pruning_out_of_range_is_refused(settings):
    with pytest.raises(ModelError, match="must be"):
        Pruning(*settings)
