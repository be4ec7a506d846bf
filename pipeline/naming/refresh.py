"""Asks the services again. The answers wait in the cache until the user has seen what they change."""

import json
from dataclasses import asdict

from manifests.atomic import replacing
from pipeline.console import progress
from pipeline.naming import store
from pipeline.naming.notices import Change
from pipeline.naming.register import Register
from taxonomy.answers import Answer, GetJson
from taxonomy.classes import Classes
from taxonomy.errors import UserError
from taxonomy.inquiry import Answers, Inquiry

PENDING_FILE = "taxonomy-refresh.json"


def ask_again(register: Register, get_json: GetJson) -> Answers:
    fresh = Inquiry(register.settings.services, {}, register.settings.insects_only)
    names = register.binomials(register.entries)
    in_use = {*names, *(known.species for known in register.resolutions.values())}
    with progress("Looking up names", None) as advance:
        fresh.on_answer = lambda service, name, answer: advance(1)
        fresh.look_up(names, get_json)
        for service in sorted({service for service, _ in register.inquiry.answers}):  # the keys of photo sources too
            asked = [name for other, name in register.inquiry.answers if other == service]
            fresh.ask(service, [name for name in asked if " ".join(name.split()[:2]) in in_use], get_json)
    register.inquiry.unreachable = fresh.unreachable
    return fresh.answers


def hold(register: Register, answers: Answers, shown: list[Change]) -> None:
    held = {"answers": [[*key, asdict(answer)] for key, answer in answers.items()], "shown": list(map(str, shown))}
    with replacing(register.ws.cache / PENDING_FILE) as partial:
        partial.write_text(json.dumps(held), encoding="utf-8")


def pending(register: Register) -> tuple[Answers, set[str]]:
    """The answers that wait, and the changes that were shown for them."""
    path = register.ws.cache / PENDING_FILE
    if not path.exists():
        raise UserError("There is no refresh to apply. See its changes first, with `pipeline taxonomy --refresh`.")
    held = json.loads(path.read_text(encoding="utf-8"))
    return {(service, name): Answer(**answer) for service, name, answer in held["answers"]}, set(held["shown"])


def reclassify(register: Register, answers: Answers) -> Classes:
    """Where a service could not be asked, its earlier answer stands."""
    register.inquiry.answers |= answers
    register.resolutions = {}
    return register.classify()


def accept(register: Register, answers: Answers, classes: Classes) -> None:
    with register.ws.catalog.transaction():
        for (service, name), answer in answers.items():
            store.save_answer(register.ws.catalog, service, name, answer)
        register.save(classes)
