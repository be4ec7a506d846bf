import pytest

from pipeline import UserError
from pipeline.comparing.study import read_study, shipped_studies
from pipeline.training.pretrained import input_side


@pytest.fixture
def read(tmp_path):
    def written(text, encoding="utf-8", **overrides):
        (tmp_path / "study.toml").write_text(text, encoding)
        return read_study(tmp_path / "study.toml", **overrides)

    return written


def test_a_grid_is_named_by_what_varies_and_models_are_added_to_it(read):
    study = read(
        'methods = ["plain", "pln"]\r\nbackbones = ["resnet18"]\r\nepochs = 3\r\nseed = 4\r\n'
        '[models.Student]\r\nteacher = "pln"\r\nepochs = 5',
        "utf-8-sig",
    )
    assert study.seeds == [4]
    assert study.models == {
        "plain": {"method": "plain", "backbone": "resnet18", "epochs": 3},
        "pln": {"method": "pln", "backbone": "resnet18", "epochs": 3},
        "Student": {"teacher": "pln", "epochs": 5},
    }
    both = read('methods = ["plain", "pln"]\nbackbones = ["a", "b"]\nepochs = 9', seeds=[1, 2], epochs=1)
    assert list(both.models) == ["plain a", "plain b", "pln a", "pln b"]
    assert both.seeds == [1, 2] and both.models["pln b"]["epochs"] == 1


def test_teachers_train_first_and_take_their_students_along_when_skipped(read):
    study = read('[models]\nc = { teacher = "b" }\nb = { teacher = "a" }\na = {}\nother = {}')
    assert [name for name in study.teachers_first() if name != "other"] == ["a", "b", "c"]
    assert list(study.without(["a"]).models) == ["other"]
    with pytest.raises(UserError, match="no model 'd'"):
        study.without(["d"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("methods = [plain]", "not valid TOML"),
        ("", "names no model"),
        ('backbons = ["resnet18"]', "Did you mean 'backbones'"),
        ('methods = ["plain"]\nepoch = 3', "Did you mean 'epochs'"),
        ('methods = ["plain", "plian"]', "model plian: method"),
        ('methods = "plain"', "methods: .*list"),
        ('methods = ["plain"]\nmethod = "pln"', "both 'method' and 'methods'"),
        ('methods = ["plain"]\nseeds = [1, 1]', "listed twice"),
        ('methods = ["plain"]\nseeds = 3', "seeds: .*list"),
        ('methods = ["plain"]\nseeds = []', "seeds"),
        (f'methods = ["plain"]\nseeds = {list(range(1001))}', "1,001 runs"),
        ('methods = ["plain"]\n[models.plain]', "already give a model 'plain'"),
        ("[models.a]\nepochs = 0", "model a: epochs"),
        ("[models.a]\nseeds = [1]", "top of the file"),
        ("[models.resnet50.a1_in1k]", "needs quotes"),
        ('[models.a]\nteacher = "b"', "teacher 'b' is none of the study's: a"),
        ('[models]\na = { teacher = "b" }\nb = { teacher = "a" }', "teaches"),
    ],
)
def test_a_mistake_is_named_with_its_file(read, text, message):
    with pytest.raises(UserError, match=rf"study\.toml.*{message}"):
        read(text)


def test_the_shipped_studies_hold_both_papers_models():
    first, second = (read_study(shipped_studies()[name]) for name in ("paper-a", "paper-b"))
    methods = {options["method"] for options in first.models.values()}
    assert methods == {"plain", "pmg", "hse", "drc", "bbn", "ride", "pln", "pln-dpm"} and len(first.seeds) == 5
    assert len({options["backbone"] for options in second.models.values()}) == 8
    assert {options.get("teacher") for options in second.models.values()} == {None, "ViTAE", "EfficientNet"}
    assert all(input_side(options["backbone"], 224) == 224 for options in (first.models | second.models).values())
