import errno
import hashlib
import io
import json
import os
import subprocess
import sys
import zipfile
from importlib.resources import files
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import replicafit as rf
from hypothesis import given, settings
from hypothesis import strategies as st
from replicafit.archive.ensembles import schema
from samples import QUICK, members, wave_data


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    path = tmp_path_factory.mktemp("archive") / "a.ensemble"
    rf.fit(wave_data(12), 3, model=QUICK).save(path)
    return path


def rewrite(archive, change, compression=zipfile.ZIP_STORED):
    """A copy whose manifest and arrays are changed, with the checksums made good again."""
    with np.load(archive) as old:
        manifest = json.loads(old["manifest.json"])
        arrays = {name: old[name] for name in manifest["arrays"]}
    change(manifest, arrays)
    path = archive.with_name("changed.ensemble")
    with zipfile.ZipFile(path, "w", compression) as new:
        for name, array in arrays.items():
            np.save(npy := io.BytesIO(), array)
            new.writestr(f"{name}.npy", npy.getvalue())
            if isinstance(manifest.get("arrays"), dict):
                digest = hashlib.sha256(array.tobytes()).hexdigest()
                manifest["arrays"][name] = {
                    "dtype": array.dtype.str,
                    "shape": array.shape,
                    "sha256": digest,
                }
        manifest.pop("checksum", None)
        digest = hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()
        new.writestr("manifest.json", json.dumps(manifest | {"checksum": digest}))
    return path


def test_the_manifest_follows_the_shipped_schema(archive):
    shipped = json.loads(files("replicafit.archive").joinpath("manifest.schema.json").read_text())
    assert shipped["$defs"].keys() == schema()["$defs"].keys()
    for name, definition in schema()["$defs"].items():
        assert {*shipped["$defs"][name].get("properties", ())} == {
            *definition.get("properties", ())
        }
    with np.load(archive) as opened:
        jsonschema.validate(json.loads(opened["manifest.json"]), shipped)
        assert np.array_equal(opened["data_values"], wave_data(12).values)


def test_the_same_fit_gives_the_same_bytes(archive, tmp_path):
    rf.fit(wave_data(12), 3, model=QUICK, threads=1).save(tmp_path / "again")
    rf.load(archive).save(tmp_path / "copy")
    assert (
        archive.read_bytes()
        == (tmp_path / "again").read_bytes()
        == (tmp_path / "copy").read_bytes()
    )


def test_a_rezipped_archive_opens(archive):
    path = rewrite(archive, lambda *_: None, zipfile.ZIP_DEFLATED)
    assert np.array_equal(members(rf.load(path)), members(rf.load(archive)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m, a: m.update(version=3, unheard_of=1), "format version 3.*Upgrade"),
        (lambda m, a: m.update(format="other"), "not a replicafit archive"),
        (lambda m, a: a.pop("weights_0_0"), "weights_0_0.npy is missing"),
        (lambda m, a: a[f"weights_{a['models'][0]}_0"].fill(np.nan), r"weights_.*npy holds NaN"),
        (lambda m, a: a.update(weights_1_0=a["weights_1_0"][:, 1:]), "do not match its network"),
        (lambda m, a: a.update(record_number=a["record_number"][1:]), "record_number.npy"),
        (lambda m, a: a.update(data_values=np.array([{}])), "dtype"),
        (lambda m, a: a["data_experiment"].fill(7), "points at nothing"),
        (lambda m, a: a["record_number"].fill(1), "numbers do not rise"),
        (lambda m, a: m["basis"]["models"][0][0].update(layers=[1000] * 9), "over the limit"),
        (lambda m, a: a.update(bomb=np.zeros(20_000_000)), "oversized"),
    ],
)
def test_an_inconsistent_archive_is_refused_by_name(archive, change, message):
    with pytest.raises(rf.ArchiveError, match=f"changed.ensemble.*{message}"):
        rf.load(rewrite(archive, change, zipfile.ZIP_DEFLATED))


@settings(max_examples=400)
@given(st.data())
def test_damaged_bytes_are_refused_or_harmless(archive, data):
    content = bytearray(archive.read_bytes())
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(
            st.integers(0, len(content)) | st.integers(len(content) - 900, len(content))
        )
        length = data.draw(st.sampled_from([0, 1, 1, 1, 4, len(content)]))
        content[start : start + length] = data.draw(
            st.binary(min_size=min(length, 1), max_size=min(length, 4) or 3)
        )
    path = archive.with_name("damaged.ensemble")
    path.write_bytes(content)
    try:
        loaded = rf.load(path)
    except rf.ArchiveError as error:
        assert "damaged.ensemble" in str(error)
    else:
        assert np.array_equal(members(loaded), members(rf.load(archive)))


@settings(max_examples=300)
@given(st.data(), st.sampled_from([None, -1, 0, 10**30, 1e308, "", "x", [], [[]], {}, True]))
def test_any_change_to_a_manifest_is_refused_or_usable(archive, data, junk):
    def change(manifest, _):
        node = manifest
        while True:
            key = data.draw(
                st.sampled_from(list(node) if isinstance(node, dict) else range(len(node)))
            )
            if not (
                isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 5))
            ):
                node[key] = junk
                return
            node = node[key]

    try:
        ensemble = rf.load(rewrite(archive, change))
        with np.errstate(all="ignore"):
            assert ensemble.predict(t=[1, 2]).members.shape == (3, 2)
    except rf.ReplicafitError as error:
        assert str(error)


def test_a_full_disk_leaves_the_earlier_archive_whole(archive, tmp_path):
    path = tmp_path / "a.ensemble"
    path.write_bytes(archive.read_bytes())
    script = (
        "import resource, sys, replicafit as rf; ensemble = rf.load('f2p');"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)); ensemble.save(sys.argv[1])"
    )
    result = subprocess.run(
        [sys.executable, "-B", "-c", script, path], capture_output=True, text=True
    )
    assert os.strerror(errno.EFBIG) in result.stderr
    assert path.read_bytes() == archive.read_bytes() and list(tmp_path.iterdir()) == [path]


def test_loading_and_predicting_import_no_heavy_library():
    script = (
        "import sys, replicafit as rf; print(rf.load('f2p').predict(x=0.1, Q2=10));"
        "assert not {'pandas', 'scipy', 'matplotlib', 'yaml', 'typer', 'jax'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("name", ["f2p", "f2p-genetic", "proton"])
def test_a_published_ensemble_matches_its_runcard(name):
    folder = Path(__file__).parents[1] / "ensembles"
    ensemble, card = rf.load(name), rf.Runcard.read(folder / f"{name}.yaml")
    settings, data = ensemble.training.plan.settings, card.data.load(folder)
    assert (len(ensemble), settings.seed, settings.method) == (
        card.replicas,
        card.seed,
        card.method,
    )
    np.testing.assert_allclose(ensemble.data.covariance(), data.covariance(), rtol=1e-9, atol=1e-18)
    assert ensemble.chi2(data).total < (1.35 if "genetic" in name else 1.03)
