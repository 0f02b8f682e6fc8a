import pytest
from resnets import MOBILENET, write_resnet


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("pretrained") / "tiny"
    write_resnet(path)
    return path


@pytest.fixture(scope="session")
def mobile(tmp_path_factory):
    path = tmp_path_factory.mktemp("pretrained") / "mobile"
    write_resnet(path, MOBILENET)
    return path
