import pytest

from pipeline.sources.licenses import allowed_families, family, normalise


@pytest.mark.parametrize(
    ("written", "license"),
    [
        ("http://creativecommons.org/licenses/by-nc/4.0/legalcode", "CC-BY-NC-4.0"),
        ("https://creativecommons.org/licenses/by-nc-sa/3.0/de/", "CC-BY-NC-SA-3.0"),
        ("http://creativecommons.org/publicdomain/zero/1.0/", "CC0-1.0"),
        ("https://creativecommons.org/publicdomain/mark/1.0/", "public-domain"),
        ("Jane Doe (cc-by-sa)", "CC-BY-SA"),
        ("CC_BY_NC_ND_4_0", "CC-BY-NC-ND-4.0"),
        ("CC BY-ND-NC 1.0", "CC-BY-NC-ND-1.0"),
        ("CCBYNC", "CC-BY-NC"),
        ("Creative Commons Attribution-NonCommercial-NoDerivatives 4.0 International", "CC-BY-NC-ND-4.0"),
        ("Creative Commons Attribution, no commercial use, no derivative works", "CC-BY-NC-ND"),
        ("by-sa 2.0", "CC-BY-SA-2.0"),
        ("cc0 1.0", "CC0-1.0"),
        ("pdm 1.0", "public-domain"),
        ("© all rights reserved", "all-rights-reserved"),
        ("", None),
    ],
)
def test_a_licence_has_one_spelling(written, license):
    assert normalise(written) == license
    assert normalise(license) == license


@pytest.mark.parametrize("text", ["Usage Conditions Apply", "by Jane Doe", "https://example.org/image-policy", "GFDL"])
def test_other_terms_are_kept_as_written_and_count_as_unknown(text):
    assert normalise(text) == text
    assert family(text) == "unknown"


def test_the_default_allows_what_may_be_cropped():
    assert allowed_families(["open"]) == {"cc0", "public-domain", "cc-by", "cc-by-sa", "cc-by-nc", "cc-by-nc-sa"}
