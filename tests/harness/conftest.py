import pytest
from engine_helpers import VERSIONS, interpreter


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    project = tmp_path / "project"
    project.mkdir()
    monkeypatch.chdir(project)


@pytest.fixture(params=VERSIONS)
def python(request):
    return interpreter(request.param)
