"""Puts names to the services, each at most once, and weighs their answers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from taxonomy import gbif, inaturalist
from taxonomy.answers import Answer, GetJson, Resolver
from taxonomy.errors import ServiceError

RESOLVERS: dict[str, Resolver] = {"inaturalist": inaturalist.resolve, "gbif": gbif.resolve}
TITLES = {"inaturalist": "iNaturalist", "gbif": "GBIF"}

Answers = dict[tuple[str, str], Answer]  # by service and name


class Inquiry:
    def __init__(self, services: Sequence[str], answers: Answers, insects_only: bool = True) -> None:
        self.services = services  # by authority
        self.answers = answers
        self.insects_only = insects_only
        self.unreachable: dict[str, str] = {}  # the cause, by service
        self.on_answer: Callable[[str, str, Answer], None] = lambda service, name, answer: None

    def look_up(self, names: Iterable[str], get_json: GetJson) -> None:
        """Asks each service about the names that those before it did not accept."""
        names = list(names)
        for position, service in enumerate(self.services):
            earlier = self.services[:position]
            names = [name for name in names if not any(self.accepted(other, name) for other in earlier)]
            self.ask(service, [name for name in names if not self.verdict(name)], get_json)
            # An old name that only this service knows leads to a current one, which the earlier ones may know.
            current = [answer.species for name in names if (answer := self.accepted(service, name)) and answer.species]
            for other in earlier:
                self.ask(other, current, get_json)

    def ask(self, service: str, names: Iterable[str], get_json: GetJson) -> None:
        """A service that fails is left alone from then on. The names that it has not answered stay unasked."""
        new = [name for name in dict.fromkeys(names) if (service, name) not in self.answers]
        if not new or service in self.unreachable:
            return
        try:
            for name, answer in RESOLVERS[service](new, get_json, self.insects_only):
                self._keep(service, name, answer)
                if answer.species and (service, answer.species) not in self.answers:
                    self._keep(service, answer.species, replace(answer, own_key=answer.key))
        except ServiceError as error:
            self.unreachable[service] = str(error)
        except (KeyError, TypeError, AttributeError):
            self.unreachable[service] = "its reply is not in the documented form"

    def has_heard(self, name: str) -> bool:
        return any((service, name) in self.answers for service in self.services)

    def accepted(self, service: str, name: str) -> Answer | None:
        answer = self.answers.get((service, name))
        return answer if answer and answer.species else None

    def verdict(self, name: str) -> tuple[str, Answer] | None:
        """The service of most authority that accepts the name, and its answer."""
        for position, service in enumerate(self.services):
            if (answer := self.accepted(service, name)) and answer.species:
                for earlier in self.services[:position]:
                    if better := self.accepted(earlier, answer.species):
                        return earlier, better
                return service, answer
        return None

    def refusal(self, name: str) -> str | None:
        """Why the name is not accepted, with suggestions. None if it is, or if no service has answered."""
        answers = {service: self.answers[service, name] for service in self.services if (service, name) in self.answers}
        if not answers or self.verdict(name):
            return None
        by_problem: dict[str | None, list[str]] = {}
        for service, answer in answers.items():
            by_problem.setdefault(answer.problem, []).append(TITLES[service])
        problems = "; ".join(f"{' and '.join(titles)}: {problem}" for problem, titles in by_problem.items())
        return problems + did_you_mean(other for answer in answers.values() for other in answer.suggestions)

    def _keep(self, service: str, name: str, answer: Answer) -> None:
        self.answers[service, name] = answer
        self.on_answer(service, name, answer)


def did_you_mean(suggestions: Iterable[str]) -> str:
    """The end of a sentence."""
    distinct = list(dict.fromkeys(suggestions))[:3]
    return f". Did you mean {' or '.join(distinct)}?" if distinct else "."
