import pytest

from anyorder.harness.isolation.opening import WAY_VARIABLE, WAYS


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def outside(tmp_path):
    folder = tmp_path / "outside"
    folder.mkdir()
    return folder


@pytest.fixture(params=WAYS)
def way(request, monkeypatch):
    monkeypatch.setenv(WAY_VARIABLE, request.param)
    return request.param
