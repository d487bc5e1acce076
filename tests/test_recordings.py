"""Each kind of recording: read right, or refused with its cause."""

import json
import sys
import tracemalloc
from dataclasses import replace

import faery
import h5py
import hdf5plugin
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ecojet import DatasetError, FrameError, read_events
from ecojet.cli.main import main
from ecojet.events import Events, joined
from ecojet.events.folders import find_recordings, holds_recordings, labelled_clips
from ecojet.events.formats import PIECE_EVENTS
from ecojet.events.recording import save_events, summarise
from ecojet.events.spans import read_spans
from ecojet.events.windows import clips_of
from event_helpers import CLIP_US, EVENTS, SENSOR, moving, needs_recordings, rows_of, structured

CLIP = moving("good", np.random.default_rng(0))
ROWS = rows_of(CLIP)
COLUMNS = {"t": CLIP.t, "x": CLIP.x, "y": CLIP.y, "p": CLIP.on.astype("u1")}
DAT = b"% Version 2\n% Width 40\n% Height 32\n\x0c\x08"


def as_bin(events):
    t = events.t
    return np.stack([events.x, events.y, events.on << 7 | t >> 16, t >> 8, t], axis=1).astype("u1").tobytes()


def as_dat(events):
    word = events.x | events.y.astype(int) << 14 | events.on << 28
    return DAT + np.stack([events.t, word], axis=1).astype("<u4").tobytes()


def as_text(form="{t} {x} {y} {p}\n", head="", tail=""):
    return (
        head
        + "".join(form.format(t=t, s=t / 1e6, x=x, y=y, p=int(p), sign=2 * p - 1, on=p) for t, x, y, p in ROWS)
        + tail
    )


def with_faery(**options):
    def write(path):
        array = structured(CLIP, faery.EVENTS_DTYPE)
        faery.events_stream_from_array(array, dimensions=SENSOR).to_file(path, **options)

    return write


def with_h5py(arrays, **options):
    def write(path):
        with h5py.File(path, "w") as file:
            for name, array in arrays.items():
                file.create_dataset(name, data=array, **options)

    return write


WRITERS = {
    "a.bin": lambda path: path.write_bytes(as_bin(CLIP)),
    "a.DAT": lambda path: path.write_bytes(as_dat(CLIP)),
    "evt2.raw": with_faery(version="evt2"),
    "evt3.raw": with_faery(version="evt3"),
    "a.aedat4": with_faery(),
    "a.es": with_faery(),
    "columns.h5": with_h5py({f"events/{name}s": each for name, each in COLUMNS.items()}, **hdf5plugin.Blosc()),
    "table.hdf5": with_h5py({"CD/events": structured(CLIP), "EXT_TRIGGER/events": np.zeros(3, "i2,i8")}),
    "table.npy": lambda path: np.save(path, structured(CLIP)),
    "plain.npy": lambda path: np.save(path, np.array([CLIP.x, CLIP.y, CLIP.t / 1e6, CLIP.on]).T),
    "columns.npz": lambda path: np.savez_compressed(path, **COLUMNS, label=3),
    "fortran.npz": lambda path: np.savez(path, np.array(list(COLUMNS.values())).T),
    "ours.npz": lambda path: save_events(CLIP, path),
    "a.txt": lambda path: path.write_text(as_text()),
    "a.csv": lambda path: path.write_text(as_text("{t},{x},{y},{p}\n", "t,x,y,p\n")),
}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    for name, write in WRITERS.items():
        write(folder / name)
    return folder


@needs_recordings
def test_real_recordings_give_their_known_values(capsys, tmp_path):
    known = json.loads((EVENTS / "formats/expected.json").read_text())
    assert len(known) == 8
    for name, expected in known.items():
        assert main(["info", str(EVENTS / "formats" / name), "--json"]) == 0
        found, events = json.loads(capsys.readouterr().out), read_events(EVENTS / "formats" / name)
        found |= {"sum_x": int(events.x.sum(dtype=int)), "sum_y": int(events.y.sum(dtype=int))}
        keys = ("width", "height", "events", "on_events", "t_first_us", "t_last_us", "sum_x", "sum_y")
        assert [found[key] for key in keys] == [expected[key] for key in keys], name
        assert main(["convert", str(EVENTS / "formats" / name), "-o", str(tmp_path / "copy.npz")]) == 0
        assert summarise(tmp_path / "copy.npz") == summarise(EVENTS / "formats" / name)
        capsys.readouterr()


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_events(name, written):
    assert rows_of(read_events(written / name)) == ROWS


@pytest.mark.parametrize(
    "text",
    [
        as_text("{s:.6f} {x} {y} {p}\r\n"),
        as_text("  {s:.6e}\t{x}\t{y}\t{sign}\n", tail="\n\n"),
        as_text("{x} {y} {t} {p}\n", "40 32\n"),
        as_text("{t} {x} {y} {p}\n", "# a camera\n# timestamp x y polarity\n", "# end\n"),
        as_text("{s:.6f};{x};{y};{p}\n", "\ufeffTime (s);X;Y;Polarity\n", ";;;\n").replace(".", ","),
        as_text('"{on}","{y}","{x}","{t}"\n', 'Line 3\n\n"on","y","x","t_us"\n'),
        as_text("0,{t}, {x}, {y}, {p},\n", ",t, x, y, p,\n"),
        as_text("{t},{x},{y},{p},cam\n", "t,x,y,p,source\n").rstrip(),
    ],
    ids=["seconds", "tabs", "size first", "comments", "semicolons", "quotes", "index", "more columns"],
)
def test_text_as_people_save_it(text, tmp_path):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert rows_of(read_events(tmp_path / "a.csv")) == ROWS


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.raw", b"% evt 2.1\n% end\n" + bytes(64), r"EVT2\.1; only EVT2 and EVT3"),
        ("a.raw", b"% format EVT21;height=720;width=1280\n" + bytes(64), r"EVT2\.1"),
        ("a.raw", b"% format EVT4\n" + bytes(64), r"EVT4\.0"),
        ("a.raw", bytes(64), "no header that names its encoding"),
        ("a.raw", b"% evt 2.0\n" + bytes(7), "cut short"),
        ("a.dat", as_dat(CLIP)[:-3], "cut short"),
        ("a.dat", DAT[:-2] + b"\x0e\x08", "such as triggers"),
        ("a.dat", as_dat(CLIP).replace(b"Width 40", b"Width 20"), "outside 0 to 19"),
        ("a.bin", as_bin(CLIP)[:-1], "cut short"),
        ("a.bin", b"", "is empty"),
        ("a.aedat", b"#!AER-DAT2.0\r\n", "not AEDAT version 4"),
        ("a.npy", b"\x80\x04pickle", "is damaged"),
        ("a.png", b"\x89PNG", "not an event recording"),
        ("a.txt", b"notes on the line\n", "no line of four numbers"),
        ("a.txt", as_text().encode("utf-16"), "save it as UTF-8"),
        ("a.txt", as_text(head="\n", tail="\n5 6 x 1\n").encode(), f"line {len(ROWS) + 3} is not an event"),
        ("a.txt", as_text(tail="20000 5").encode(), "is not an event: '20000 5'"),
        ("a.csv", b"t,x,y,p\nn/a,3,4,1\n5,3,4,1\n", "line 2 is not an event"),
        ("a.csv", b"t,x,y,p\n5,3,4,1\n#VALUE!,3,4,1\n", "line 3 is not an event"),
        ("a.csv", b"t,x,y,p\n1.63395E+15,3,4,1\n", "a spreadsheet has rounded"),
        ("a.csv", b"t,x,y,p\n0,000004,3,4,1\n", "4 headings, but 5 values"),
        ("a.csv", b"t_ms,x,v,sign\n5,3,4,1\n", "no column y"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_recording_is_named_with_its_cause(name, content, cause, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(FrameError, match=f"{name}: .*{cause}"):
        read_events(tmp_path / name)


def test_two_cameras_in_one_file_are_refused(tmp_path):
    with_h5py({f"{side}/events": structured(CLIP) for side in ("left", "right")})(tmp_path / "a.h5")
    with pytest.raises(FrameError, match="several sets of events"):
        read_events(tmp_path / "a.h5")


def test_clocks_that_overflow(tmp_path):
    late = replace(CLIP, t=CLIP.t + 2**32 - CLIP_US // 2)
    (tmp_path / "a.dat").write_bytes(as_dat(late))
    assert rows_of(read_events(tmp_path / "a.dat")) == rows_of(late)
    (tmp_path / "a.bin").write_bytes(bytes([1, 2, 128, 0, 9, 0, 240, 0, 0, 0, 3, 4, 0, 0, 5]))
    assert rows_of(read_events(tmp_path / "a.bin")) == [(9, 1, 2, True), (8197, 3, 4, False)]


def test_without_the_decoders_the_simple_formats_work_and_the_rest_say_what_to_do(written, monkeypatch):
    for library in ("faery", "evt3", "h5py"):
        monkeypatch.setitem(sys.modules, library, None)
    for name in WRITERS:
        if name.endswith((".raw", ".aedat4", ".es", ".h5", ".hdf5")):
            with pytest.raises(FrameError, match=r"ecojet convert FILE -o FILE\.npz"):
                read_events(written / name)
        else:
            assert len(read_events(written / name)) == len(CLIP)


@settings(max_examples=1500)
@given(
    st.sampled_from(list(WRITERS)), st.lists(st.tuples(st.integers(0, 600), st.integers(1, 255)), max_size=3), st.data()
)
def test_fuzz_damage_gives_events_or_an_error(written, name, flips, data):
    content = bytearray((written / name).read_bytes())
    for place, bits in flips:
        content[place if data.draw(st.booleans()) else -place] ^= bits
    path = written / f"damaged-{name}"
    path.write_bytes(content[: data.draw(st.none() | st.integers(0, len(content)))])
    try:
        events = read_events(path)
    except FrameError:
        return
    assert (np.diff(events.t) >= 0).all()
    assert max(events.extent) <= 4096


def steady(count, start_us=0):
    """An event every microsecond."""
    numbers = np.arange(count)
    return Events(numbers + start_us, (numbers % 40).astype("u2"), (numbers % 31).astype("u2"), numbers % 3 > 0, SENSOR)


@pytest.mark.parametrize("suffix", [".dat", ".npz"])
def test_a_long_recording_is_cut_in_bounded_memory(suffix, tmp_path):
    peaks = []
    for windows in (12, 60):
        events, path = steady(windows * 100_000 + 30_000, 77), tmp_path / f"long{suffix}"
        path.write_bytes(as_dat(events)) if suffix == ".dat" else np.savez(path, structured(events))
        tracemalloc.start()
        found = [(start, end, len(events)) for start, end, events in clips_of(path, 100_000, 150_000)]
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert found == [(start, start + 100_000, 100_000) for start in range(77, windows * 100_000, 100_000)]
    assert peaks[1] < 1.2 * peaks[0]


def test_windows_bear_nearby_disorder_and_name_a_jump_in_time(tmp_path, rng):
    def lengths(events):
        np.save(tmp_path / "a.npy", structured(events))
        return [len(window.events) for window in clips_of(tmp_path / "a.npy", PIECE_EVENTS, PIECE_EVENTS)]

    events = steady(5 * PIECE_EVENTS)
    assert lengths(events[np.argsort(events.t + rng.integers(5000, size=len(events)))]) == [PIECE_EVENTS] * 5
    assert lengths(joined([steady(10), steady(PIECE_EVENTS, 3 * PIECE_EVENTS)])) == [10, 0, 0, PIECE_EVENTS]
    with pytest.raises(FrameError, match="jumps back"):
        lengths(joined([events, steady(10)]))
    with pytest.raises(FrameError, match="jumps by over 100,000 windows"):
        lengths(joined([steady(10), steady(10, 10**15)]))


def spans_of(table, folder, start_us=0):
    """Of a recording of 2 s."""
    save_events(steady(2 * 10**6, start_us)[::999], folder / "a.npz")
    (folder / "a.csv").write_bytes(table.encode())
    return [
        (start - start_us, end - start_us, label)
        for start, end, label in read_spans(folder / "a.csv", folder / "a.npz")
    ]


@pytest.mark.parametrize(
    ("table", "start_us"),
    [
        ("start,end,label\n0,0.5,good\n1,1.5,bent pin\n", 0),
        ("1000,1500,bent pin\n0,500,good", 0),
        ("\ufeffLabel;Start (s);End (s)\r\ngood;0;0,5\r\n;;\r\nbent pin;1;1,5\r\n", 0),
        ('Shift 2\nstart_us, end_us, label, note\n0, 500000, good, "fine, really"\n1e6, 1.5e6, "bent pin",\n', 0),
        ("start,end,label\n0,0.5,good\n1,1.5,bent pin\n", 1_633_953_690_975_950),
        ("start,end,label\n900000000,900500000,good\n901000000,901500000,bent pin\n", 900_000_000),
        ("# from the first event\nstart,end,label\n0,0.5,good\n1,1.5,bent pin\n", 300_000),
    ],
)
def test_tables_of_spans_as_people_type_them(table, start_us, tmp_path):
    assert spans_of(table, tmp_path, start_us) == [(0, 500_000, "good"), (1_000_000, 1_500_000, "bent pin")]


@pytest.mark.parametrize(
    ("table", "start_us", "cause"),
    [
        ("start,end,label\n0,0.5,good\n1,1.5,bad\n", 300_000, "either that or zero"),
        ("start,end,label\n0,1,good\n5,6,bad\n", 0, "line 3, do not clearly fit a recording of 2 s"),
        ("start_s,end_s,label\n0,500,good\n1000,1500,bad\n", 0, "do not clearly fit"),
        ("start,end,label\n1,0.5,good\n", 0, "line 2 must start"),
        ("start,end,label\n0,0.5,\n", 0, "line 2 is not a start"),
        ("start,end,label\n0,0,5,good\n", 0, "line 2 is not a start"),
        ("start,end,label\n#VALUE!,0.5,good\n1,2,bad\n", 0, "line 2 is not a start"),
        ("start,end,label\n0:00,0:01,good\n", 0, "line 2 is not a start"),
        ("start_s,end_ms,label\n0,500,good\n", 0, "different units"),
        ("start,end,label\n", 0, "no rows"),
    ],
)
def test_an_ambiguous_table_is_refused(table, start_us, cause, tmp_path):
    with pytest.raises(FrameError, match=f"a.csv: .*{cause}"):
        spans_of(table, tmp_path, start_us)


@given(
    st.lists(st.sampled_from([*'0129.,;\t\n\n"#e- a\0', "start", "end", "label", "_ms", "1e999", "nan"]), max_size=30)
)
def test_fuzz_a_table_gives_spans_or_an_error(written, pieces):
    (written / "table.csv").write_text("".join(pieces))
    try:
        spans = read_spans(written / "table.csv", written / "a.bin")
    except FrameError:
        return
    assert all(start <= end and label for start, end, label in spans)


def test_a_folder_of_recordings_with_notes_and_tables_among_them(tmp_path, caps):
    for name in ("good", "mixed"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "README.txt").write_text("Filmed on line 3.\n")
        (tmp_path / name / "a.txt").write_text(as_text())
    (tmp_path / "mixed/a.csv").write_text("start,end,label\n0,10000,early\n10000,20000,late\n")
    files = find_recordings(tmp_path, "train")
    clips = [clip for each in zip(files.paths, files.labels, strict=True) for clip in labelled_clips(*each, None)]
    assert [clip.label for clip in clips] == ["good", "early", "late"]
    assert rows_of(joined([clip.events for clip in clips[1:]])) == ROWS
    assert (holds_recordings(tmp_path), holds_recordings(caps)) == (True, False)
    (tmp_path / "mixed/b.bin").write_bytes(as_bin(CLIP))
    with pytest.raises(DatasetError, match=r"b\.bin: has no b\.csv"):
        find_recordings(tmp_path, "train")
