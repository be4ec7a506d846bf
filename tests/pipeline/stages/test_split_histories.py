"""Random histories of a workspace, with the invariants checked after every split."""

from contextlib import ExitStack
from tempfile import TemporaryDirectory

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

import pipeline
from pipeline.workspace import open_workspace
from tests.ledger import Ledger

species = st.sampled_from(["Aglais io", "Vanessa cardui", "Pieris napi"])
picks = st.integers(0, 100)
facts = st.fixed_dictionaries(
    {
        "observation_id": st.sampled_from([*"abcdef", *[None] * 12]),
        "source": st.sampled_from(["folder", "folder", "museum"]),
        "setting": st.sampled_from(["field", "specimen", None]),
        "label_basis": st.sampled_from([None, "expert", "search"]),
        "given_split": st.sampled_from([*[None] * 12, "train", "val", "test"]),
    }
)


class History(RuleBasedStateMachine):
    """Keeps its own account of which photos are kin, as plain sets."""

    @initialize()
    def start(self):
        self.stack = ExitStack()
        folder = self.stack.enter_context(TemporaryDirectory())
        self.ledger = Ledger(self.stack.enter_context(open_workspace(folder, create=True, lock=False)))
        self.kin, self.observed, self.placed, self.published_train = {}, {}, {}, set()
        self.ratio, self.source = (60, 10, 30), ""
        for source in ["folder"] * 8 + ["museum"] * 2:
            self.note(self.ledger.photo("Aglais io", source=source), {})
        self.split()

    def teardown(self):
        if hasattr(self, "stack"):
            self.stack.close()

    def note(self, photo, facts):
        self.kin[photo] = {photo}
        if facts.get("observation_id"):
            self.join(photo, self.observed.setdefault(facts["observation_id"], photo))
        if facts.get("given_split") == "train":
            self.published_train.add(photo)
        return photo

    def join(self, one, other):
        joined = self.kin[one] | self.kin[other]
        self.kin.update(dict.fromkeys(joined, joined))

    def anchors(self):
        """Two photos and one of the museum's that no rule touches, so that something is always left to split."""
        return {photo for index, photo in enumerate(self.kin) if index in (0, 1, 8)}

    def pick(self, number):
        photos = sorted(self.kin.keys() - self.anchors())
        return photos[number % len(photos)]

    @rule(photos=st.lists(st.tuples(species, facts, st.integers(1, 3), st.sampled_from([None, None, "no box"]))))
    def add_photos(self, photos):
        for name, known, crops, doubt in photos:
            self.note(self.ledger.photo(name, crops=crops, doubt=doubt, **known), known)
        self.split()

    @rule(which=picks, name=species, known=facts, better=st.booleans())
    def add_copy(self, which, name, known, better):
        old = self.pick(which)
        new = self.ledger.better_copy(old, name, **known) if better else self.ledger.photo(name, copy_of=old, **known)
        self.join(old, self.note(new, known))

    @rule(one=picks, other=picks)
    def link(self, one, other):
        self.ledger.link(self.pick(one), self.pick(other))
        self.join(self.pick(one), self.pick(other))
        self.split()

    @rule(splits=st.permutations(["train", "val", "test"]))
    def link_across_splits(self, splits):
        photos = {split: photo for photo, split in self.ledger.splits().items() if photo not in self.anchors()}
        if splits[0] in photos and splits[1] in photos:
            self.ledger.link(photos[splits[0]], photos[splits[1]])
            self.join(photos[splits[0]], photos[splits[1]])
            self.split()

    @rule(which=picks, action=st.sampled_from(["accept", "reject", "none"]))
    def review(self, which, action):
        self.ledger.decide(self.pick(which), action)
        self.split()

    @rule(which=picks, crops=st.integers(1, 3))
    def crop_again(self, which, crops):
        self.ledger.crop(self.pick(which), crops)

    @rule(old=species, new=species)
    def rename(self, old, new):
        self.ledger.name(old, new)

    @rule(seed=picks, source=st.sampled_from(["", "", "museum"]))
    def change_options(self, seed, source):
        self.source = source
        self.split(seed=seed, test_source=source)

    @rule(ratio=st.sampled_from([(60, 10, 30), (80, 0, 20), (30, 30, 40)]), reshuffle=st.booleans())
    def change_ratio(self, ratio, reshuffle):
        if reshuffle or ratio != self.ratio:
            self.placed = {}
        self.ratio = ratio
        self.split(ratio=ratio, reshuffle=reshuffle)

    def split(self, **options):
        result = self.ledger.split(**options)
        rows, splits = self.ledger.rows(), self.ledger.splits()
        catalog = self.ledger.ws.catalog
        accepted = catalog.value("SELECT count(*) FROM crop_state WHERE status = 'accepted'")
        assert len(rows) == result.train + result.val + result.test == accepted - sum(result.left_out.values())
        assert all(row["split"] == splits[row["photo_id"]] for row in rows)
        assert result.gaps["train"] == sorted(
            {row["species"] for row in rows} - {row["species"] for row in rows if row["split"] == "train"}
        )
        source = {row[0] for row in catalog.execute("SELECT photo_id FROM records WHERE source = ?", [self.source])}
        for photo, split in splits.items():
            kin = self.kin[photo]
            assert {splits[other] for other in kin if other in splits} == {split}, "a leak"
            if self.source:
                assert (split == "test") == bool(kin & source), "the hold-out is not the test split"
                if split == "test":
                    continue
            earlier = {self.placed[other] for other in kin if other in self.placed} - {"test" if self.source else ""}
            if len(earlier) > 1 or kin & self.published_train:
                assert split == "train"
            elif earlier:
                assert {split} == earlier, "a sample moved"
        self.placed |= {photo: split for photo, split in splits.items() if not (self.source and split == "test")}
        faults = pipeline.verify(workspace=self.ledger.ws, quick=True).faults
        assert [fault for fault in faults if fault.check != "files"] == []


TestHistory = History.TestCase
TestHistory.settings = settings(max_examples=25, stateful_step_count=15)
