from pathlib import Path

import pytest

from depthgate.errors import InputError
from depthgate_adapters.datasets import Dataset, Entry, open_dataset
from depthgate_evaluation.protocols import choose_protocol
from depthgate_evaluation.published import PUBLISHED


def database(folder, names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(b"not read")
    return open_dataset(folder)


def stems(entries):
    return sorted(entry.path.stem for entry in entries)


def test_bosphorus(tmp_path):
    subsets = {
        "neutral": ["N_N_1"],
        "expression": ["CAU_A22A25_0", "E_HAPPY_0", "LFAU_9_0", "UFAU_1_0"],
        "pose": ["PR_SD_0", "YR_R10_0", "YR_R30_0"],
        "occlusion": ["O_EYE_0"],
    }
    codes = ["N_N_0", "YR_R45_0", "YR_L90_0", "CR_RU_0", *(code for chosen in subsets.values() for code in chosen)]
    dataset = database(tmp_path, [f"bs000/bs000_{code}.bnt" for code in codes])
    for name, chosen in subsets.items():
        protocol = choose_protocol(dataset, name)
        assert [stems(scans) for scans in protocol.references] == [["bs000_N_N_0"]]
        assert stems(protocol.probes) == [f"bs000_{code}" for code in chosen]
        assert (dataset.kind, name) in PUBLISHED


def test_umb_with_one_neutral_scan_and_with_all(tmp_path):
    dataset = database(
        tmp_path, [f"00000{i}_0001_M_{code}.abs" for i, code in enumerate(["NE_F", "NE_F", "SM_F", "NE_O"])]
    )
    one, every = (choose_protocol(dataset, name) for name in ("one-neutral", "all-neutral"))
    assert (len(one.references), len(every.references)) == (1, 2)
    assert stems(one.probes) == stems(every.probes) == ["000003_0001_M_NE_O"]


def test_frgc_leaves_out_its_training_season(tmp_path):
    names = ["Spring2003range/04200d1.abs", "Fall2003range/04200d9.abs", "Fall2003range/04200d11.abs"]
    dataset = database(tmp_path, [*names, "Spring2004range/04200d20.abs"])
    assert stems(choose_protocol(dataset).probes) == ["04200d11", "04200d20"]
    everything = choose_protocol(dataset, "all-against-all")
    assert len(everything.probes) == len(everything.references) == 3


@pytest.mark.parametrize(("rows", "name", "message"), [
    (["a gallery", "a probe"], "occlusion", "choose from identification, all-against-all"),
    (["a gallery", "b gallery"], "identification", "no probes"),
    (["a probe", "a probe"], "identification", "no gallery scans"),
    (["a gallery", "b probe"], "identification", "no probe is of a person"),
    (["a gallery", "b probe"], "all-against-all", "no probe is of a person"),
    (["a probe"] * 10_001, "all-against-all", "at most 100,000,000 pairs"),
])  # fmt: skip
def test_an_impossible_protocol_is_refused(rows, name, message):
    entries = [Entry(Path(f"{i}.png"), *row.split()) for i, row in enumerate(rows)]
    with pytest.raises(InputError, match=message):
        choose_protocol(Dataset("manifest", Path(), entries), name)
