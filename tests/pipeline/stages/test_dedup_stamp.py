import pipeline
from pipeline.matching.linking import Linker
from pipeline.stages.dedup import is_up_to_date
from tests.pipeline.exporting.kit import add_photo, noise


def test_a_record_that_changes_while_dedup_runs_leaves_it_out_of_date(workspace, monkeypatch):
    add_photo(workspace.root, "Aglais io", noise("first"))
    run = Linker.run

    def run_beside_a_writer(linker):
        run(linker)
        workspace.catalog.execute("UPDATE records SET observer = 'Bo'")

    with monkeypatch.context() as patch:
        patch.setattr(Linker, "run", run_beside_a_writer)
        pipeline.dedup(workspace.root)
    assert not is_up_to_date(workspace)
    pipeline.dedup(workspace.root)
    assert is_up_to_date(workspace)
