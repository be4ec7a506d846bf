"""What a user says about single photos, in a table's columns or a file's name, and how it becomes a record."""

import unicodedata
from collections.abc import Mapping
from typing import Any

from pipeline.settings.ingest import Description
from pipeline.sources import inaturalist, licenses
from pipeline.sources.record import SPLITS, Record, known, life_stage, sex
from taxonomy import checklists
from taxonomy.errors import UserError
from taxonomy.tables import Table

# In order of preference: iNaturalist's export has the picture in `image_url` and the observation's page in `url`.
URL_HEADINGS = (
    *("image url", "photo url", "media url", "picture url", "img url", "file url", "image link", "access uri"),
    *("url", "urls", "link", "identifier", "image", "photo"),
)
FILE_HEADINGS = (
    *("file path", "image path", "path", "file", "file name", "image file", "image filename", "image name"),
    *("photo file", "photo name", "image", "photo", "picture", "img", "image id"),
)
FACT_HEADINGS = {
    "specimen": (
        *("specimen", "specimen id", "specimen number", "specimen no", "specimen nr", "specimen code"),
        *("catalog number", "catalogue number", "catalog no", "catalogue no", "cat no", "accession number"),
        *("accession", "barcode", "voucher", "voucher id", "observation id", "observation", "occurrence id"),
        *("individual id", "individual", "gbif id"),
    ),
    "observer": ("observer", "user login", "photographer", "recorded by", "collector", "creator"),
    "license": ("photo license", "image license", "photo licence", "image licence", "license", "licence"),
    "credit": ("attribution", "credit", "rights holder", "copyright", "photographer", "creator"),
    "life_stage": ("life stage", "stage"),
    "sex": ("sex",),
    "setting": ("setting",),
    "split": ("split", "subset", "partition", "set"),
    "dataset_key": ("dataset key",),
    "page_url": ("page url", "references", "observation url", "url"),
}
HEADINGS = (*URL_HEADINGS, *FILE_HEADINGS, *checklists.HEADINGS, *(h for hs in FACT_HEADINGS.values() for h in hs))

Facts = dict[str, str]


class FactColumns:
    def __init__(self, table: Table, description: Description) -> None:
        self._path = table.path
        found = {fact: table.find(*headings) for fact, headings in FACT_HEADINGS.items()}
        self.columns = {fact: column for fact, column in found.items() if column is not None}
        self.has_splits = "split" in self.columns
        if not description.own_splits:
            self.columns.pop("split", None)

    def read(self, line: int, cells: list[str]) -> Facts:
        facts = {fact: value for fact, column in self.columns.items() if (value := known(cells[column]))}
        for fact, choices in (("setting", ("field", "specimen")), ("split", tuple(SPLITS))):
            if facts.get(fact, choices[0]).lower() not in choices:
                raise UserError(
                    f"{self._path}, line {line}: the {fact} '{facts[fact]}' is not one of {', '.join(choices)}."
                )
        return facts


def described(facts: Mapping[str, str], description: Description, default_source: str, **fields: Any) -> Record:
    """A photo's own facts outrank the options, which describe the whole input."""
    source = description.source_name or default_source
    page = facts.get("page_url") if facts.get("page_url") != fields["source_ref"] else None
    animal = None
    if on_inaturalist := inaturalist.OBSERVATION_URL.search(f"{facts.get('specimen')} {page}"):
        animal = inaturalist.observation_id(on_inaturalist[1])
    elif "specimen" in facts:
        # Two collections may use the same numbers. "NHM 12" and "nhm12" are one specimen.
        number = "".join(unicodedata.normalize("NFKC", facts["specimen"]).split()).upper()
        animal = f"{description.source_name or 'own'}:{number}"
    return Record(
        source=source,
        page_url=page,
        dataset_key=facts.get("dataset_key"),
        label_basis=description.label_basis,
        setting=facts.get("setting", "").lower() or description.setting,
        observation_id=animal,
        observer=facts.get("observer"),
        license=licenses.normalise(facts.get("license") or description.license),
        attribution=facts.get("credit") or description.credit,
        life_stage=life_stage(facts.get("life_stage")),
        sex=sex(facts.get("sex")),
        given_split=SPLITS.get(facts.get("split", "").lower()) if description.own_splits else None,
        **fields,
    )
