"""Model-written messages and reports of other systems than the public data's, each with the problem that it is of."""

import json
import random
import re
import string
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from uuid import UUID

Labelled = list[tuple[dict[str, Any], str]]

_FOLDER = Path(__file__).parent
_SLOT = re.compile("«(.*?)»")
_LISTS = {
    "user": "root admin alice bob deploy git oracle test mwong j.doe www-data guest ubuntu priya svc_backup tom42",
    "word": "billing orders gateway search redis frontend metrics auth ledger catalog worker media nginx reports",
    "Name": "Acme Garcia Lindqvist Okafor Denver Contoso Mei Zurich Patel Orion",
    "Class": "MainActivity SyncAgent LoginView UploadWorker WindowsInstaller PlayerService Settings",
    "program": "chrome python3 java node Safari postgres mdworker Dropbox ffmpeg sshd QQ",
    "phone_word": "iPhone laptop Pixel headphones",
}


def _kinds(chance: random.Random) -> dict[str, Callable[[], str]]:
    def fill(*forms: str) -> Callable[[], str]:
        return lambda: _filled(chance.choice(forms), kinds, chance)

    def letters(alphabet: str, *lengths: int) -> Callable[[], str]:
        return lambda: "".join(chance.choices(alphabet, k=chance.choice(lengths)))

    kinds: dict[str, Callable[[], str]] = {name: fill(*words.split()) for name, words in _LISTS.items()}
    kinds |= {
        "n": lambda: str(chance.randrange(10 ** chance.randint(1, 5))),
        "octet": lambda: str(chance.randrange(256)),
        "two": lambda: str(chance.randrange(10, 24)),
        "hex": letters("0123456789abcdef", 7, 8, 12),
        "HEX": letters("0123456789ABCDEF", 10),
        "token": letters(string.ascii_letters + string.digits, 14, 24),
        "suffix": letters("bcdfghjklmnpqrstvwxz2456789", 5),
        "uuid": lambda: str(UUID(int=chance.getrandbits(128))),
        "UUID": lambda: kinds["uuid"]().upper(),
        "WORD": lambda: kinds["word"]().upper() + chance.choice(["", "10", "2026"]),
        "mac": lambda: chance.randbytes(6).hex(":"),
        "f": fill("«n».«octet»"),
        "signed": fill("«n»", "-«n»"),
        "ints": fill("«n»", "«n»,«n»", "«n»,«n»,«n»"),
        "ip": fill("«octet».«octet».«octet».«octet»"),
        "ip6": fill("2001:db8::«octet»", "fe80::a:«octet»:beef", "::1"),
        "host": fill("«word».example.com", "mx«n».«word».net", "«word».«word».co.uk", "«word».io", "a.«word».media"),
        "node": fill("node«n»", "ip-10-0-«octet»-«octet»", "gpu-«two»"),
        "pod": fill("«word»-«hex»-«suffix»", "«word»-«octet»"),
        "package": fill("com.«word».«word»", "org.«word».app", "de.«word».«word».mobile"),
        "email": fill("«user»@«host»"),
        "path": fill("/var/«word»/«word».log", "/home/«user»", "/«word»", "/srv/«word»/«n»/index.html"),
        "winpath": fill(r"C:\Users\«user»\«word».xlsx", r"C:\Program Files\«Name»\«word».dll", r"D:\«word»"),
        "url": fill("https://«host»/«word»?id=«n»", "http://«ip»:«n»/"),
        "version": fill("«octet».«octet».«octet»", "1.«octet».0-rc1"),
        "duration": fill("«n»ms", "«f»s", "«n» ms", "1m«two»s", "«two» seconds"),
        "size": fill("«n»KB", "«f» MiB", "«n» bytes", "«f» GB"),
        "clock": fill("«two»:«two»", "«two»:«two»:«two»"),
        "date": fill("2026-11-«two»T«two»:«two»:00Z", "«Mon|Sat» «Jan|May|Oct» «two» «clock» «UTC|CET» 2026"),
        "money": fill("$«f»", "€«n»", "«f» USD"),
        "phone": fill("+44 «n» «n»", "(«octet») «octet»-«n»"),
        "ORD": fill("#«n»", "ORD-«HEX»"),
    }
    return kinds


def _filled(form: str, kinds: dict[str, Callable[[], str]], chance: random.Random) -> str:
    def value(slot: re.Match[str]) -> str:
        choice = chance.choice(slot[1].split("|"))
        return kinds[choice]() if choice in kinds else choice.removeprefix("=")

    return _SLOT.sub(value, form)


def _sections(name: str) -> Iterator[tuple[str, str]]:
    for section in (_FOLDER / f"{name}.txt").read_text(encoding="utf-8").split("\n## ")[1:]:
        title, _, body = section.partition("\n")
        yield title, body.strip()


def messages(name: str, each: int = 30) -> Iterator[tuple[str, Labelled]]:
    """For each system, so many messages of every problem, shuffled."""
    for system, body in _sections(f"messages_{name}"):
        chance = random.Random(system)
        kinds = _kinds(chance)
        forms = body.splitlines() * each
        chance.shuffle(forms)
        yield system, [({"description": _filled(form, kinds, chance)}, form) for form in forms]


def reports(name: str) -> Labelled:
    labelled: Labelled = []
    for tool, body in _sections(f"reports_{name}"):
        for problem in body.split("\n\n"):
            for line in problem.splitlines():
                description, _, observed = line.partition(" => ")
                fields = {"description": description, "tool_name": tool}
                labelled.append((fields | {"observed_value": json.loads(observed or "null")}, problem))
    random.Random(name).shuffle(labelled)
    return labelled
