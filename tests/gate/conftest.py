import pytest
from gate_repos import Repo


@pytest.fixture
def new_repo(tmp_path):
    return lambda files: Repo.create(tmp_path / "my répo", files)
